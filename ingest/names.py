"""What can be told from the names of jobs, steps and pools."""

from functools import lru_cache

from ingest.parsers.patterns import Match, Pattern

CACHED_NAMES = 20_000  # the same few names come back in every run

# Names are written in any language, and RE2's own `\b` knows only ASCII.
_WORD_START = r"(?:^|[^\pL\pN_])"
_WORD_END = r"(?:$|[^\pL\pN_])"

LEFT_OUT = "…"  # stands for a hash or a run's number

_UUID = Pattern(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_RUN_NUMBER = Pattern(
    # A small number after `run`, `pr` or `#` alone more likely counts legs or cards, as any does in `run-128-gpus`.
    rf"(?i)(?:({_WORD_START}(?:run|build|pr)[ _-]?(?:id|number|#)[ _:=#-]*)\d+"
    rf"|({_WORD_START}(?:run|pr)[ _:=-]*|#)\d{{3,}})($|[^\pL\pN_.-])"
)
_WORD_OR_DECIMAL = Pattern(r"\d+(?:\.\d+)+\b|[\pL\pN]+")
_HASH = Pattern(r"(g|git|sha)?([0-9a-f]{7,64})")  # `git describe` puts a letter before it
_HEX_BY_CHANCE = Pattern(r"(?:b?f16|f32|f64|e2e|fa[234]|[ab][1238]00|910[abc]\d?|a?\d{1,3}b|ed25519)+")
_DATE = Pattern(r"20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d\d){0,3}")
_RUN_ID_DIGITS = 9  # a shorter number may be a size or a seed

_NAMED_SHARD = Pattern(
    rf"(?i)({_WORD_START})(?:shard|split|group|chunk|part(?:ition)?|slice)[ _:=#-]*\p{{Nd}}+"
    r"(?:(?: ?/ ?| of )\p{Nd}+)?"
)
# Other words are matched whole, so that no fraction is found inside one, as in `py3.9/3.10`.
_FRACTION_OR_WORD = Pattern(r"(?i)(\p{Nd}+(?:/| of )\p{Nd}+)($|[^\pL\pN_./])|[\pL\pN_./]+")
_SMALL_MATRIX_VALUES = Pattern(r"(\(|[(,] )(\p{Nd}{1,2}(?:, \p{Nd}{1,2})+)([,)])")
_NUMBER = Pattern(r"\p{Nd}+")
_LAST_SMALL_NUMBER = Pattern(r"(?s)(.*(?:\(|, ))(\d{1,2})([,)].*)|(.*[ _#-])(\d{1,2})()")

_ACCELERATORS = (
    r"\d*x?[gxnth]pus?",
    # NVIDIA
    r"g?[abhv][128]00|gb200|h20|a10g?|a[34]0|a[456]000|l40?s?|t4|p100|rtx ?\d*|cuda\d*|cu1\d\d|nvidia",
    # AMD
    r"mi\d{2,3}x?|[wr][79]\d00|rdna\d|gfx\d+\w?|rocm|amdgpu",
    # Ascend. `a2` and `a3` are too short to trust unless the architecture and a number of cards stand around them.
    r"ascend(?:[39]\d0\w*)?|cann|910[abc]\d?|310[bp]\d?|atlas[ _-]?[2389]00[it]?",
    r"(?:aarch64|arm64)-a[23](?:b\d)?-[1-9]\d?",
    # Intel and Tenstorrent
    r"gaudi\d?|wormhole(?:_b0)?|grayskull|blackhole",
    # AWS instance types
    r"g[456](?:dn|e)?[.-]\d*xlarge|p[345](?:de?|en?)?[.-]\d+xlarge",
)
_CARDS = r"(?:x[1-9]\d?)?"  # as in `w7900x2`
_ACCELERATOR = Pattern(rf"(?i)(?:^|[^a-z0-9])(?:{'|'.join(_ACCELERATORS)}){_CARDS}(?:$|[^a-z0-9])")
_ASCEND_IMAGE = Pattern(r"(?i)(?:910[abc]|310[bp])\d?-image")  # building an image for a chip takes no card

_SETUP = Pattern(
    r"(?i)^(?:set ?up|initiali[sz]e|post |complete job|stop containers|prepare|pull |download|restore|clone)"
    rf"|check(?:ing)? ?out|install|{_WORD_START}(?:cache|setup){_WORD_END}"
)
_ALSO_TESTS = Pattern(rf"(?i)(?:{_WORD_START}and|[\pL\pN_]&) (?:run )?test|pytest ")
_STANDARD_POOL = Pattern(r"(?:ubuntu|windows|macos)-[\pL\pN_.-]+")


@lru_cache(maxsize=CACHED_NAMES)
def identity(job_name: str) -> str:
    """What makes it the same job as before: its name without commit hashes and run numbers.

    Shard numbers, versions and dates stay, since a job that differs in one may well behave differently.
    """
    name = _UUID.sub(LEFT_OUT, job_name)
    name = _RUN_NUMBER.sub(lambda match: (match[1] or match[2]) + LEFT_OUT + match[3], name)
    return _WORD_OR_DECIMAL.sub(_without_hash, name)


@lru_cache(maxsize=CACHED_NAMES)
def hashes(job_name: str) -> tuple[str, ...]:
    """Those that its identity leaves out. They may pin another project's code."""
    return tuple(word[0] for word in _WORD_OR_DECIMAL.finditer(job_name) if _without_hash(word) != word[0])


def _without_hash(word: Match[str]) -> str:
    match = _HASH.fullmatch(word[0])
    if not match:
        return word[0]

    prefix, digits = match.groups("")
    if digits.isdecimal():
        is_made_up = bool(prefix) or _is_run_id(digits)
    else:
        is_made_up = not digits.isalpha() and not _HEX_BY_CHANCE.fullmatch(digits)
    return prefix + LEFT_OUT if is_made_up else word[0]


def _is_run_id(digits: str) -> bool:
    is_round = int(digits) % 10**6 == 0 or int(digits) % 2**20 == 0
    return len(digits) >= _RUN_ID_DIGITS and not is_round and not _DATE.fullmatch(digits)


@lru_cache(maxsize=CACHED_NAMES)
def family(job_name: str) -> str:
    """A job's identity without what looks like shard numbers. `results.legs.Legs` knows whether they are."""
    name = _NAMED_SHARD.sub(lambda match: match[1] + "*", identity(job_name))
    name = _FRACTION_OR_WORD.sub(_without_fraction, name)
    return _SMALL_MATRIX_VALUES.sub(_without_shard_pairs, name)


def readable(leg_name: str) -> str:
    """For display only. Of `shard 1` and `shard 2`, the stored name keeps nothing but the wildcard."""
    is_bare = "*" in leg_name and not any(character.isalnum() for character in leg_name)
    return f"shard {leg_name}" if is_bare else leg_name


def looks_like_shard(job_name: str) -> bool:
    return family(job_name) != identity(job_name)


def says_shard(job_name: str) -> bool:
    """As `shard 2` and `2/4` do. `(2, 4)` could as well be two sizes."""
    name = identity(job_name)
    return bool(_NAMED_SHARD.search(name)) or _FRACTION_OR_WORD.sub(_without_fraction, name) != name


@lru_cache(maxsize=CACHED_NAMES)
def matrix_pattern(job_name: str) -> str:
    """Its identity without the numbers that could count shards, even the bare one of `test (2)`."""
    if looks_like_shard(job_name):
        return family(job_name)

    match = _LAST_SMALL_NUMBER.fullmatch(identity(job_name))
    if not match:
        return identity(job_name)
    before, _number, after = (part for part in match.groups() if part is not None)
    return f"{before}*{after}"


def is_numbered(job_name: str) -> bool:
    return matrix_pattern(job_name) != identity(job_name)


def shard_numbers(job_name: str) -> tuple[int, ...]:
    """Those that its pattern leaves out."""
    kept = _NUMBER.findall(matrix_pattern(job_name))
    left_out = []
    for number in _NUMBER.findall(identity(job_name)):
        if kept[:1] == [number]:
            kept.pop(0)
        else:
            left_out.append(int(number))
    return tuple(left_out)


def _without_fraction(match: Match[str]) -> str:
    fraction, following = match.groups()
    return "*" + following if fraction else match[0]


def _without_shard_pairs(match: Match[str]) -> str:
    """`test (default, 2, 5)` is the second shard of five."""
    opening, listed, closing = match.groups()
    numbers = listed.split(", ")

    kept = []
    for start in range(0, len(numbers), 2):
        pair = numbers[start : start + 2]
        if len(pair) == 2 and 1 <= int(pair[0]) <= int(pair[1]):
            kept.append("*")
        else:
            kept.extend(pair)
    return opening + ", ".join(kept) + closing


def pool_of(labels: list[str], group: str) -> str:
    pool = ",".join(sorted({label.lower() for label in labels}))
    if group and not pool:
        return f"group:{group}"
    return pool


@lru_cache(maxsize=CACHED_NAMES)
def names_accelerator(text: str) -> bool:
    return bool(_ACCELERATOR.search(_ASCEND_IMAGE.sub("", text)))


@lru_cache(maxsize=CACHED_NAMES)
def is_setup(step_name: str) -> bool:
    return bool(_SETUP.search(step_name)) and not _ALSO_TESTS.search(step_name)


def is_hosted(pool: str, runner: str) -> bool:
    """GitHub's own runners reuse names, but each job gets a new machine."""
    if runner:
        return runner.startswith(("GitHub Actions", "Hosted Agent"))
    return _is_standard_pool(pool)


@lru_cache(maxsize=CACHED_NAMES)
def _is_standard_pool(pool: str) -> bool:
    return bool(_STANDARD_POOL.fullmatch(pool))
