"""The files that a failure's output names, nearest the raise first."""

from collections.abc import Iterable, Iterator, Sequence

from dashboards.suspects.rules.terms import Form, Frame, Role
from ingest.parsers.patterns import Pattern

LINES_ABOVE = 400  # pytest prints the source of every frame
LINES_BELOW = 80
GAP_ABOVE = 2  # lines without a frame that end a stack, where nothing marks its start
GAP_BELOW = 5
MAX_LINE = 1000
MAX_FRAMES = 120

_CODE = (
    "py|pyi|pyx|pxd|c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|hip|m|mm|go|rs|java|kt|scala|groovy|kts|cs|swift|rb|php"
    "|js|jsx|mjs|cjs|ts|tsx|mts|vue|dart|lua|jl|sh|bash|ps1|cmake|bzl|bazel|mk|proto|td|mlir|ll|tf|sql|f90|zig|ex|exs"
)
_DATA = "txt|md|mdx|rst|ya?ml|jsonl?|toml|cfg|ini|xml|csv|ipynb|jinja2?|j2|html|css|lock"
_ENDING = rf"[\pL\pN_]\.(?:{_CODE}|{_DATA})|build\.gradle|Dockerfile|Makefile|BUILD"
_PATH = rf"(?:\b[A-Za-z]:)?[\pL\pN_./@+~-]*(?:{_ENDING})"
_PYTHON = Pattern(r'File "([^"<]+)", line (\d{1,9})(?:, in (\w+))?')
_JVM = Pattern(r"\bat (?:[\w.@-]*/)*((?:[\w$]+\.)*)[\w$]+\.[\w$<> -]+\(([\w$]+\.(?:java|kt|scala|groovy)):\d")
_PLACED = Pattern(rf"(\[?)({_PATH})(?::\[?\d+|\(\d+[,)]|: line \d+|[\"'],? line \d+)(\]?)")
_LINE = Pattern(r"\D*(\d{1,9})(?:: in (\w+))?")
_NAMED = Pattern(rf"({_PATH})(?:\.?$|\.\s|[^\pL\pN_./-])")
_MODULE = Pattern(r"(?:[Mm]odule(?: named)?|' from(?: partially initialized module)?) ['\"](\w+(?:\.\w+)*)['\"]")
_ADDRESS = Pattern(r"https?://\S+|file://")

_OPENS = Pattern(r"Traceback \(most recent call last\)|(?:^|\s)_+ .*[^_ ].* _+$|\[ RUN +\]|--- FAIL|^-+ .+ stdout -+$")
_BORDER = Pattern(r"##\[(?:end)?group\]|(?:^|\s)(?:={3,} .+ ={3,}|-{3,} Captured .+)$|\[ +(?:OK|FAILED) +\]|=== RUN")
_WARNING = Pattern(r"(?i)warning(?:\[\w+\])?[: ]|\bWARN\b")
_AT = Pattern(r"\s+at \S")
_PYTEST_ERROR = Pattern(r"^E(?: |$)")
_PYTEST_RAISE = Pattern(r"^\S+\.py:\d+: \w+$")


def frames_around(lines: Sequence[str], at: int) -> list[Frame]:
    """Of the error on line `at`. Some languages print the stack above it, and some below."""
    lines = [line[:MAX_LINE] for line in lines]
    upward = lines[max(0, at - LINES_ABOVE) : at][::-1]
    below = list(_stack(lines[at + 1 : at + 1 + LINES_BELOW], GAP_BELOW))
    own = _frames_on(lines[at], is_error=True)

    opening = next((n for n, line in enumerate(upward) if _OPENS.search(line) or _BORDER.search(line)), None)
    if opening is not None and _OPENS.search(upward[opening]):
        above = [frame for line in upward[:opening] for frame in _frames_on(line)]
    else:
        above = [frame for _line, frame in _stack(upward, GAP_ABOVE)]
    if not (own or above or below):
        below = list(_stack(_after_diff(lines[at + 1 : at + 1 + LINES_BELOW]), GAP_BELOW))
    raised = [frame for line, frame in below if _PYTEST_RAISE.match(line)][:1]
    return distinct([*own, *raised, *above, *(frame for _line, frame in below)])


def frames_in_error(error: str) -> list[Frame]:
    """An error can name a file without a line, or a module."""
    frames = []
    for line in error.splitlines():
        frames += _frames_on(line[:MAX_LINE], is_error=True)
        plain = _plain(line[:MAX_LINE])
        frames += [Frame(match[1], Role.MESSAGE) for match in _NAMED.finditer(_PLACED.sub(" ", plain))]
        for match in _MODULE.finditer(plain):
            stem = match[1].replace(".", "/")
            frames += [Frame(stem + ending, Role.MESSAGE, Form.MODULE) for ending in (".py", "/__init__.py")]
    return distinct(frames)


def distinct(frames: Iterable[Frame]) -> list[Frame]:
    return list(dict.fromkeys(frames))[:MAX_FRAMES]


def _stack(lines: Sequence[str], most_gap: int) -> Iterator[tuple[str, Frame]]:
    """Going away from the error, for as long as frames keep coming."""
    gap = 0
    for line in lines:
        if gap > most_gap or _BORDER.search(line) or _OPENS.search(line) or _WARNING.search(line):
            return
        frames = _frames_on(line)
        yield from ((line, frame) for frame in frames)
        gap = 0 if frames or _PYTEST_ERROR.match(line) else gap + 1


def _after_diff(lines: Sequence[str]) -> Sequence[str]:
    """JavaScript's runners put the values, and the source, between an error and its stack."""
    for position, line in enumerate(lines):
        if _AT.match(line):
            return lines[position:]
        if line[:1].strip() or "●" in line:
            break
    return []


def _frames_on(line: str, is_error: bool = False) -> list[Frame]:
    line = _plain(line)
    if python := _PYTHON.search(line):
        return [Frame(python[1], line=int(python[2]), function=python[3] or "")]
    if jvm := _JVM.search(line):
        return [Frame(jvm[1].replace(".", "/") + jvm[2], form=Form.CLASS)]
    if not is_error and _WARNING.search(line):
        return []

    frames = []
    for match in _PLACED.finditer(line):
        # A logger puts its own place before every line. Only glog's, on the error, is where something failed.
        is_bracketed = bool(match[1]) and "/" not in match[2]
        is_glog = bool(match[3]) and not is_error
        if not (is_bracketed or is_glog) and (place := _LINE.match(line[match.end(2) :])):
            frames.append(Frame(match[2], line=int(place[1]), function=place[2] or ""))
    return frames


def _plain(line: str) -> str:
    return _ADDRESS.sub(" ", line).replace("\\\\", "/").replace("\\", "/")
