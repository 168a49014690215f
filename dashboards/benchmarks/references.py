"""What a reader typed or pasted to name one side of a comparison. What it stands for is looked up in `sides`."""

from typing import NamedTuple
from urllib.parse import unquote

from ingest.errors import UserError
from ingest.parsers.patterns import Pattern

SHORTEST_HASH = 4  # digits, as in git
LONGEST_BARE_NUMBER = 6  # digits; with more it is a hash
EXAMPLES = "Give a branch, a pull request's number, a commit's hash, or GitHub's address of one."

_UNSEEN = Pattern(r"[\s\pZ\p{Cf}]")
_HASH = Pattern(r"[0-9a-f]{4,64}")
_NUMBER = Pattern(r"(?i)(?:([\w.-]+/[\w.-]+)#|pr#?|#|(?:refs/)?pull/)(\d{1,9})(?:/head|/merge)?")
_ADDRESS = Pattern(r"(?i)(?:https?://[^/]+|(?:www\.)?github\.com)(/[^?#]*)?.*")
_PLACE = Pattern(r"/([^/]+/[^/]+)/(pull|commits?|tree|compare)/(.+?)/?")
_IN_PULL_REQUEST = Pattern(r"(\d{1,9})(?:/(?:commits|files|changes)/([0-9a-fA-F]{7,64})|/.*|\.diff|\.patch)?")
_RANGE = Pattern(r"(.+?)\.\.\.?(.+)")
_NOT_IN_BRANCH = Pattern(r"[~^:?*\[\\\pC]|\.\.")


class Reference(NamedTuple):
    """Each thing that it may be: `1234` could be a pull request, a hash or a branch."""

    text: str
    number: int | None = None
    sha: str = ""
    branch: str = ""
    repository: str = ""  # if it names one


class Asked(NamedTuple):
    head: Reference | None
    base: Reference | None


def read_sides(head: str, base: str) -> Asked:
    """The first field may hold both, as `main...fix` or as the address of GitHub's own comparison."""
    head = _bare(head)
    base = _bare(base)
    if base and not head:
        raise UserError(f"There is nothing to compare with {base[:60]!r}; fill in the first field. {EXAMPLES}")

    asked = _read(head) if head else Asked(None, None)
    if not base:
        return asked

    against = _read(base)
    if asked.base or against.base:
        raise UserError("A range names both sides; put it in the first field, and leave the second empty.")
    return Asked(asked.head, against.head)


def _bare(text: str) -> str:
    """No branch holds a space, so any came with the paste."""
    return _UNSEEN.sub("", text).strip("`'\"<>").rstrip(".,")


def _read(text: str) -> Asked:
    address = _ADDRESS.fullmatch(text)
    if not address:
        return _range(text, repository="")

    place = _PLACE.fullmatch(unquote(address[1] or ""))
    if place and place[2] != "pull":
        rest = place[3].removesuffix(".patch").removesuffix(".diff") if place[2] == "commit" else place[3]
        return _range(rest, repository=place[1])

    pull = _IN_PULL_REQUEST.fullmatch(place[3]) if place else None
    if not (place and pull):
        raise UserError(f"That address is not of a pull request, a commit, a branch or a comparison. {EXAMPLES}")
    return Asked(_name(pull[2] or f"#{pull[1]}", repository=place[1]), None)


def _range(text: str, repository: str) -> Asked:
    if ends := _RANGE.fullmatch(text):
        return Asked(head=_name(ends[2], repository), base=_name(ends[1], repository))
    return Asked(_name(text, repository), None)


def _name(text: str, repository: str) -> Reference:
    if number := _NUMBER.fullmatch(text):
        branch = text if text[0].isalpha() and "#" not in text else ""  # a branch may be called pr12
        return Reference(text, number=int(number[2]), branch=branch, repository=number[1] or repository)
    if _NOT_IN_BRANCH.search(text):
        raise UserError(f"{text[:60]!r} cannot be the name of a branch or a commit. {EXAMPLES}")

    is_number = text.isascii() and text.isdecimal() and len(text) <= LONGEST_BARE_NUMBER
    return Reference(
        text=text,
        number=int(text) if is_number else None,
        sha=text.lower() if _HASH.fullmatch(text.lower()) else "",
        branch=text.removeprefix("refs/heads/"),
        repository=repository,
    )
