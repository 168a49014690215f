"""How many GPUs a runner's labels say that it has."""

from ingest import names
from ingest.parsers.patterns import Pattern

USUAL_COUNTS = (1, 2, 4, 8, 16)  # any other bare number is more likely its memory, or the machine's own number

_WORD = Pattern(r"\d+(?:\.\d+)+|[a-z0-9]+")  # a version stays whole
_COUNT_FIRST = Pattern(r"([1-9]\d?)(?:x([a-z]\w+|\d{3}\w*)|([gnxth]pus?|cards?))")  # 8xh100, 8gpu
_COUNT_LAST = Pattern(r"(\w+?)x([1-9]\d?)|([gnxth]pus?)([1-9]\d?)")  # w7900x2, gpu8
_COUNT = Pattern(r"([xp]?)([1-9]\d?)(x?)")
_DEVICE = Pattern(r"[gnxth]pus?|cards?")
_SOFTWARE = Pattern(r"cu(?:da)?\d*|rocm|cann|nvidia")  # the number after it is a version
_OTHER_UNIT = Pattern(r"cores?|v?cpus?|g|gi?b")
_ARCHITECTURES = ("aarch64", "arm64")


def stated_by(pool: str) -> int | None:
    """The most that any of its labels states."""
    counts = []
    for label in pool.lower().split(","):
        words = _WORD.findall(label)
        for index, word in enumerate(words):
            counts.append(_within(word) or _beside(words, index))
    return max(counts, default=0) or None


def _is_device(word: str) -> bool:
    return bool(_DEVICE.fullmatch(word)) or (names.names_accelerator(word) and not _SOFTWARE.fullmatch(word))


def _within(word: str) -> int:
    if (first := _COUNT_FIRST.fullmatch(word)) and _is_device(first[2] or first[3]):
        return int(first[1])
    if (last := _COUNT_LAST.fullmatch(word)) and _is_device(last[1] or last[3]):
        return int(last[2] or last[4])
    return 0


def _beside(words: list[str], index: int) -> int:
    """As in `gpu-8`, `a100-x4`, `8-gpu` and `8x-h100`."""
    number = _COUNT.fullmatch(words[index])
    if not number:
        return 0
    count = int(number[2])
    is_marked = "x" in words[index]
    before = words[index - 1] if index else ""
    after = words[index + 1] if index + 1 < len(words) else ""
    if _OTHER_UNIT.fullmatch(after) or count > max(USUAL_COUNTS) or not (is_marked or count in USUAL_COUNTS):
        return 0

    # Ascend's `a2` and `a3` name a chip only between the architecture and the count.
    is_ascend = index > 1 and words[index - 2] in _ARCHITECTURES
    if _is_device(before) or (is_ascend and names.names_accelerator("-".join(words[index - 2 : index + 1]))):
        return count
    is_version = bool(_SOFTWARE.fullmatch(before))
    leads = bool(_DEVICE.fullmatch(after)) or (is_marked and _is_device(after))
    return count if leads and not is_version else 0
