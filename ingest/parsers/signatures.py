"""A signature is an error with everything that varies between its occurrences masked."""

from functools import lru_cache

from ingest.parsers.identity import base_name
from ingest.parsers.patterns import Match, Pattern
from ingest.parsers.redact import redact_text
from ingest.parsers.types import Category, Error

MAX_TEXT = 1000
MAX_SIGNATURE = 240
MIN_SERIAL_DIGITS = 3  # fewer digits after a letter are part of a name, as in `fp16`

_URL = Pattern(r"""(https?://[\w.-]+)[^\s'")]*""")
_PATH = Pattern(r"(^|[^\w:/.])(?:[A-Za-z]:\\|\.{0,2}/)[\w.@+~-]+(?:[/\\][\w.@+~-]*)+")
_ID = Pattern(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-fA-F]+\b|\btmp\w{6,}")
_HASH_OR_TOKEN = Pattern(r"\b(?:[0-9a-f]{7,64}|[0-9A-Z]{20,})\b")
_NUMBER = Pattern(r"(rank|[A-Za-z])(\d+)|-?\d+(?:[.,:x]\d+)*(?:e[+-]?\d+)?")
_SIZE = Pattern(r"N ?(?:[KMGT]i?B|bytes)\b")
_NUMBER_LIST = Pattern(r"N(?:, ?N)+")
_OUT_OF_MEMORY = "out of memory"

_GENERIC = Pattern(
    r"^(?:\w*\.)*\w*(?:Error|Exception|Failed)?:? ?(?:N|None|False|True)?$"
    r"|^(?:AssertionError: )?assert\b|^AssertionError: .{0,12}(?: != | is not )|(?:are )?not (?:close|equal)\b"
    r"|exit(?:ed)?(?: with)? ?(?:code|status)|\bsignal\b|Timeout|timed out|Segmentation fault|Aborted|Killed"
    r"|check failed|[Tt]est failed|^Failure$|was canceled|out of range$|'NoneType' object"
    r"|^(?:Error: )?expect\(|Expected equality of|^assertion `left|Regex pattern did not match|DID NOT RAISE"
    r"|^Error: (?:Should |Expected (?:nil|value)|An error is expected|Condition never)"  # testify
)


@lru_cache(maxsize=1024)  # one fault often fails hundreds of tests
def _masked(text: str) -> str:
    if "/" in text or "\\" in text:
        text = _URL.sub(lambda url: url[1], text)
        text = _PATH.sub(lambda path: f"{path[1]}<path>", text)

    text = _ID.sub("<id>", text)
    text = _HASH_OR_TOKEN.sub(_masked_hash, text)
    text = _without_numbers(text)

    # The rest is an inventory of that moment's memory.
    before, found, _inventory = text.partition(f"{_OUT_OF_MEMORY}. ")
    if found:
        text = before + _OUT_OF_MEMORY

    return " ".join(text.split())[:MAX_SIGNATURE]


def mask(text: str) -> str:
    return _masked(text[:MAX_TEXT])


def _masked_hash(match: Match[str]) -> str:
    word = match[0]
    if word.isdigit() or word.isalpha():
        return word
    return "<id>"


def _without_numbers(text: str) -> str:
    def masked_number(match: Match[str]) -> str:
        letters, digits = match.groups()
        if letters:
            is_serial = letters.islower() and len(digits) >= MIN_SERIAL_DIGITS
            return f"{letters}N" if is_serial or letters == "rank" else match[0]

        start = match.start()
        is_hyphen = text[start] == "-" and text[start - 1 : start].isalnum()
        return "-N" if is_hyphen else "N"

    masked = _NUMBER.sub(masked_number, text)
    if masked == text:
        return text

    masked = _SIZE.sub("N bytes", masked)
    return _NUMBER_LIST.sub("N", masked)


def make_error(
    category: Category,
    text: str,
    *,
    where: str = "",
    line: int | None = None,
    detail: str = "",
    vague: bool = False,
    essence: str = "",
) -> Error:
    """`where` is the test or step, which a signature includes when the text alone names no fault.

    `essence` is the part of the text that identifies the fault, when that is not all of it.
    """
    # Before masking, which would leave a key readable and no longer recognisable.
    text = redact_text(text[: 2 * MAX_TEXT])
    signature = mask(redact_text(essence) or text)
    generic = vague or bool(_GENERIC.search(signature))
    if generic and where:
        signature = f"{signature} in {base_name(where)[:MAX_SIGNATURE]}"

    return Error(
        category=category,
        text=text[:MAX_TEXT],
        signature=signature,
        generic=generic,
        line=line,
        detail=detail,
        evidence=[line] if line else [],
    )
