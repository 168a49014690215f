"""What can be told from the names of jobs, steps and pools."""

import re
from functools import lru_cache

_SHARD = re.compile(
    r"(?i)\b(?:shard|split|group|chunk|part(?:ition)?|slice)[ _:=#-]*\d+(?:(?: ?/ ?| of )\d+)?"
    r"|(?<![\w./])\d+(?:/| of )\d+(?![\w./])"
)
_SHARD_PAIR = re.compile(r"(?<=[(,] )(\d{1,2}), (\d{1,2})(?=[,)])|(?<=\()(\d{1,2}), (\d{1,2})(?=[,)])")
_ACCELERATOR = re.compile(
    r"(?i)(?<![a-z0-9])(?:g?[abhv][128]00|gb200|h20|a10g?|a[34]0|a[456]000|l40?s?|t4|p100|rtx ?\d*"
    r"|mi\d{2,3}x?|[wr][79]\d00|rdna\d|gfx\d+\w?|gaudi\d?|\d*x?[gxnth]pus?|cuda\d*|cu1\d\d|rocm|nvidia|amdgpu|ascend"
    r"|g[456](?:dn|e)?[.-]\d*xlarge|p[345](?:de?|en?)?[.-]\d+xlarge|wormhole(?:_b0)?|grayskull|blackhole)(?![a-z0-9])"
)
_SETUP = re.compile(
    r"(?i)^(?:set ?up|initiali[sz]e|post |complete job|stop containers|prepare|pull |download|restore|clone)"
    r"|check(?:ing)? ?out|install|\bcache\b|\bsetup\b"
)


@lru_cache(maxsize=20_000)
def family(job_name: str) -> str:
    """A job's name without its shard numbers. Other matrix values stay, since they make a different variant."""

    def pair(match: re.Match[str]) -> str:
        index, total = (int(group) for group in match.groups() if group)
        return "*" if 1 <= index <= total else match[0]

    return _SHARD_PAIR.sub(pair, _SHARD.sub("*", job_name))


def pool_of(labels: list[str], group: str) -> str:
    return ",".join(sorted({label.lower() for label in labels})) or (f"group:{group}" if group else "")


@lru_cache(maxsize=20_000)
def names_accelerator(text: str) -> bool:
    return bool(_ACCELERATOR.search(text))


@lru_cache(maxsize=20_000)
def is_setup(step_name: str) -> bool:
    return bool(_SETUP.search(step_name)) and not re.search(r"(?i)\b(?:and|&) (?:run )?test|pytest ", step_name)


def is_hosted(pool: str, runner: str) -> bool:
    """GitHub's own runners reuse names, but each job gets a new machine."""
    standard = re.fullmatch(r"(ubuntu|windows|macos)-[\w.-]+", pool)
    return runner.startswith(("GitHub Actions", "Hosted Agent")) or bool(standard and not runner)
