"""The [[wandb]] section of ciwatch.toml, and the address of the service."""

import os
from datetime import timedelta
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from ingest.config import Patterns, matches
from ingest.errors import UserError
from ingest.models import Repository
from ingest.parsers.patterns import Pattern
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

DEFAULT_BASE_URL = "https://api.forge.coreweave.com"
_CLOUD_PAGES = {"api.forge.coreweave.com": "https://forge.coreweave.com/wandb", "api.wandb.ai": "https://wandb.ai"}
_CLOUD_HOSTS = ("wandb.ai", "www.wandb.ai", "app.wandb.ai", "forge.coreweave.com")

_AROUND_PROJECT = Pattern(r"^https?://(forge\.coreweave\.com/wandb|[^/]+)/|/$")
_PROJECT = Pattern(r"\w[\w.-]{0,99}/[^/\\#?%:*\s\pC](?:[^/\\#?%:*\pC]{0,127})")
_BASE_URL = Pattern(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:/[\w./-]*)?")

# What TRL's trainers and Hugging Face's Trainer log.
DEFAULT_CURVES = (
    *("env/reward_mean", "objective/kl", "train/objective/scores", "train/objective/kl", "train/reward", "train/kl"),
    *("train/rewards/accuracies", "eval/accuracy", "eval/loss", "train/loss", "reward", "kl", "loss"),
)


def _project_path(text: str) -> str:
    path = _AROUND_PROJECT.sub("", text.strip())
    if not _PROJECT.fullmatch(path):
        raise ValueError("write ENTITY/PROJECT, as in huggingface/trl; each project has an entry of its own")
    return path


def _names(names: tuple[str, ...]) -> tuple[str, ...]:
    """A name that is copied from a web page may bring other kinds of space."""
    plain = tuple(" ".join(name.split()) for name in names)
    if not all(plain):
        raise ValueError("a name is empty; remove it")
    return plain


Names = Annotated[Patterns, AfterValidator(_names)]


class Wandb(Settings):
    project: Annotated[str, AfterValidator(_project_path)]
    repositories: Names = ()  # by default, those with the project's own name
    curves: Names = DEFAULT_CURVES
    by_commit: bool = True
    baseline_tags: Names = ()
    experiment_keys: Names = ()
    ignored_keys: Names = ()
    wait_days: float = Field(default=3, gt=0, le=30)  # long enough for a cluster's queue over a weekend

    @property
    def path(self) -> str:
        return self.project.lower()

    @property
    def wait(self) -> timedelta:
        return timedelta(days=self.wait_days)

    def covers(self, repository: Repository) -> bool:
        namesakes = ("*/" + self.path.partition("/")[2],)
        return matches(self.repositories or namesakes, repository.full_name)


def _tables(value: object) -> object:
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError("begin each entry with [[wandb]], in double brackets, and give it a `project`")
    return value


WANDB = Section[tuple[Wandb, ...]]("wandb", Annotated[tuple[Wandb, ...], BeforeValidator(_tables)], ())


def allowed_for(repository: Repository) -> dict[str, Wandb]:
    """By the project's path. Of two entries for one project, the first holds."""
    allowed: dict[str, Wandb] = {}
    for settings in WANDB.get():
        if settings.covers(repository):
            allowed.setdefault(settings.path, settings)
    return allowed


def _configured_url() -> str:
    return os.environ.get("WANDB_BASE_URL", "").strip().rstrip("/") or DEFAULT_BASE_URL


def base_url() -> str:
    url = _configured_url()
    if not _BASE_URL.fullmatch(url):
        raise UserError("WANDB_BASE_URL must start with http:// or https://, and hold no password or query.")

    address = urlsplit(url)
    if address.hostname in _CLOUD_HOSTS and address.path != "/api/wandb":
        raise UserError(f"WANDB_BASE_URL names W&B's pages and not its API; unset it, or use {DEFAULT_BASE_URL}.")
    if address.hostname in (*_CLOUD_PAGES, *_CLOUD_HOSTS) and address.scheme != "https":
        raise UserError("WANDB_BASE_URL would send the key unencrypted; begin it with https://.")
    return url


def pages_url() -> str:
    """Where people see the runs, as the client derives it."""
    url = _configured_url()
    if not _BASE_URL.fullmatch(url):
        url = DEFAULT_BASE_URL
    if url.endswith("/api/wandb"):
        return url.removesuffix("/api/wandb") + "/wandb"
    return _CLOUD_PAGES.get(urlsplit(url).netloc) or url.replace("://api.", "://app.")


def run_url(path: str, name: str) -> str:
    return f"{pages_url()}/{quote(path)}/runs/{quote(name, safe='')}"


def known_hosts() -> set[str]:
    """Those whose links name a run. No link is ever fetched."""
    return {*_CLOUD_HOSTS, urlsplit(pages_url()).netloc.lower()}
