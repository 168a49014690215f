"""Names of the chores that tend a machine, and so must run on it even if it has GPUs.

These overrule a strong sign of testing, so every word of a name must fit: "prune model" and "KV cache cleanup" do not.
"""

from functools import lru_cache

from dashboards.roles.vocabulary import words_of
from ingest.names import CACHED_NAMES
from ingest.parsers.patterns import Pattern

_VERB = Pattern(
    r"clean(?:up|ing|er)?|clear|prune|purge|delete|remove|rmi?|free|reclaim|wipe|p?kill|(?:pre)?pull|reboot"
    r"|housekeeping|maintenance"
)
_TENDED = Pattern(
    r"docker|podman|(?:container|image|volume|disk|c?cache|file|log|workspace|runner|machine|node|host|zombie)s?"
    r"|space|te?mp|process(?:es)?"
)
_QUALIFIER = Pattern(
    r"run|up|and|the|on|of|all|pre|old|stale|unused|dangling|leftover|orphan(?:ed)?|hung|stuck|latest|base|force|sudo"
    r"|system|build(?:er)?|self|hosted|ci|job|scripts?|sh|nightly|daily|weekly|hourly|scheduled|[gn]pus?|[ah]\d{2,3}"
    r"|python|pip|uv|conda|hf|hugging|face|huggingface"
)

# Narrower than plumbing, which takes in any step that speaks of a cache or of installing.
_BESIDE_THE_WORK = Pattern(
    r"set up (?:job|runner)|complete (?:job|runner)|(?:initialize|stop) containers"
    r"|(?:post )?(?:run actions )?check ?out(?: \w+)?|(?:post )?(?:run )?(?:docker )?log ?in(?: action \w+| to .*)?"
    r"|(?:run )?(?:df|du|(?:nvidia|npu|rocm) smi(?: info)?|docker (?:ps|images|system df))"
    r"|(?:(?:show|check|print|report) )?disk (?:space|usage)(?: before| after)?"
)
_NOTICE = Pattern(r"(?:slack )?(?:notify|notification)(?: slack| lark| team)?(?: (?:on )?failure)?")
# A matrix's values, and a command's flags, paths and images.
_ARGUMENTS = Pattern(r"\([^()]*\)| (?:--?\pL|[/~$]|\S+:\S)\S*")


def _plain_words(name: str) -> list[str]:
    return words_of(_ARGUMENTS.sub(" ", name)).split()


@lru_cache(maxsize=CACHED_NAMES)
def names_upkeep(name: str) -> bool:
    """Such as "Clean up" or "docker system prune -af"."""
    words = _plain_words(name)
    others = [word for word in words if not _VERB.fullmatch(word)]
    return len(others) < len(words) and all(_TENDED.fullmatch(word) or _QUALIFIER.fullmatch(word) for word in others)


def names_notice(job_name: str) -> bool:
    return bool(_NOTICE.fullmatch(words_of(job_name)))


def names_what_is_tended(name: str) -> bool:
    """A bare "prune" or "pull" could mean anything."""
    return names_upkeep(name) and any(_TENDED.fullmatch(word) for word in _plain_words(name))


@lru_cache(maxsize=CACHED_NAMES)
def is_beside_the_work(step_name: str) -> bool:
    """It sets the job up, or only looks at the machine."""
    return bool(_BESIDE_THE_WORK.fullmatch(" ".join(_plain_words(step_name))))
