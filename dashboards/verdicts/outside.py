"""Errors that come as readily with no change to the code, so that they name no author."""

from ingest.models import Job
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import MACHINE_FAULTS, Category

_CATEGORIES = frozenset({*MACHINE_FAULTS, Category.NETWORK, Category.DEPENDENCY})
_SOUNDS_OUTSIDE = Pattern(
    r"(?i)\b40[13]:? \(?(?:client error|unauthorized|forbidden)|(?:http|status|error|code)\W+40[13]\b|\bunauthorized\b"
    r"|(?:token|credential|certificate|licen[cs]e|key|artifact)s? (?:has |have |is |was )?(?:been )?(?:expired|revoked)"
    r"|(?:invalid|expired|bad) ?(?:user |access |api )?(?:token|credential|api.?key)|authentication (?:failed|required)"
    r"|GatedRepoError|Access ?Denied|Permission denied \(publickey|CERTIFICATE_VERIFY_FAILED|quota exceeded"
    r"|HfHubHTTPError|ConnectionError|ConnectTimeout|ReadTimeout|Max retries exceeded|No space left on device"
)


def may_be_outside(job: Job) -> bool:
    if not job.cause:
        return False
    category = job.cause.signature.category
    return category in _CATEGORIES or (category != Category.LINT and sounds_outside(job.cause.text))


def sounds_outside(error: str) -> bool:
    return bool(_SOUNDS_OUTSIDE.search(error))
