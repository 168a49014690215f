"""The sections of ciwatch.toml that say what is pulled and how it is read, and the types that all sections share."""

from functools import lru_cache
from string import Formatter
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.patterns import Pattern, escape
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

KEY_FIELDS = ("pr", "sha", "short_sha", "run_id", "run_number", "attempt", "branch", "date", "iso_date")

_AROUND_REPOSITORY = Pattern(r"^(https?://[^/]+/|git@[^:]+:)|(\.git)?/?$")
_REPOSITORY = Pattern(r"\w[\w.-]*/(\.?\w[\w.-]*|\*)")
_VARIABLE = Pattern(r"[A-Z_][A-Z0-9_]*")
_HTTP_URL = Pattern(r"https?://[^/@\s]+(/|$)")
_WILDCARDS = {"*": ".*", "?": "."}


@lru_cache(maxsize=20_000)  # a page asks about the same few names again and again
def matches(patterns: tuple[str, ...], name: str) -> bool:
    return any(_wildcard_pattern(pattern).fullmatch(name.lower()) for pattern in patterns)


@lru_cache(maxsize=1000)
def _wildcard_pattern(text: str) -> Pattern[str]:
    parts = [_WILDCARDS.get(character) or escape(character) for character in text.lower()]
    return Pattern("(?s)" + "".join(parts))


def repository_name(text: str) -> str:
    name = _AROUND_REPOSITORY.sub("", text.strip())
    if not _REPOSITORY.fullmatch(name):
        raise ValueError(f"{text!r} is not a repository; write OWNER/REPO, or OWNER/* for all of an organisation's")
    return name


def _variable_name(text: str) -> str:
    if not _VARIABLE.fullmatch(text):
        raise ValueError("give the name of an environment variable, such as TEAM_SECRET, and not the secret itself")
    return text


def _http_url(text: str) -> str:
    if not _HTTP_URL.match(text):
        raise ValueError("give an address that starts with http:// or https:// and holds no password")
    return text


def _key_template(text: str) -> str:
    usable = [field in KEY_FIELDS and not spec for _, field, spec, _ in Formatter().parse(text) if field is not None]
    if not (usable and all(usable)):
        listed = ", ".join("{" + field + "}" for field in KEY_FIELDS)
        raise ValueError(f"a key needs one or more of {listed}")
    return text


OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Patterns = Annotated[tuple[str, ...], OneOrMore]
Variable = Annotated[str, AfterValidator(_variable_name)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Artifacts(Settings):
    max_mb: float = Field(default=20, gt=0, le=500)
    skip: Patterns = (
        *("*wheel*", "*.whl", "*checkpoint*", "*ckpt*", "*weights*", "*.safetensors", "*.pt", "*.pth", "*.bin"),
        *("*.tar", "*.tar.*", "*.tgz", "*.so", "*.deb", "*.rpm", "*.dockerbuild", "*.png", "*.jpg", "*.html", "dist"),
    )
    keep: Patterns = ()

    @property
    def max_bytes(self) -> int:
        return int(self.max_mb * 2**20)

    def wanted(self, name: str) -> bool:
        return matches(self.keep, name) or not matches(self.skip, name)


class Store(Settings):
    bucket: str
    endpoint: HttpUrl | None = None
    region: str = "us-east-1"
    addressing: Literal["auto", "path", "virtual"] = "auto"
    signature: Literal["s3v4", "s3"] = "s3v4"
    access_key_env: Variable | None = None
    secret_key_env: Variable | None = None
    anonymous: bool = False


class Bucket(Store):
    keys: Annotated[tuple[Annotated[str, AfterValidator(_key_template)], ...], OneOrMore]
    repositories: Patterns = ("*",)
    workflows: Patterns = ("*",)


class Links(Settings):
    allow: Annotated[tuple[HttpUrl, ...], OneOrMore] = ()


RepositoryName = Annotated[str, AfterValidator(repository_name)]
REPOSITORIES = Section[tuple[str, ...]]("repositories", Annotated[tuple[RepositoryName, ...], OneOrMore], ())
RULES = Section("rules", Annotated[Rules, AfterValidator(Rules.check_scannable)], NO_RULES)
ARTIFACTS = Section("artifacts", Artifacts, Artifacts())
BUCKETS = Section[tuple[Bucket, ...]]("buckets", tuple[Bucket, ...], ())
LINKS = Section("links", Links, Links())
RAW_STORE = Section[Store | None]("raw_store", Store, None)

SECTIONS = (REPOSITORIES, RULES, ARTIFACTS, BUCKETS, LINKS, RAW_STORE)
