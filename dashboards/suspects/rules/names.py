"""The names in an error that are worth looking for in a patch."""

import builtins
import keyword
from collections.abc import Sequence
from functools import lru_cache
from posixpath import splitext
from typing import NamedTuple

from dashboards.suspects.rules.files import REMEMBERED
from dashboards.suspects.rules.paths import is_common, vocabulary
from ingest.parsers.patches import word_key, words_in
from ingest.parsers.patterns import Pattern

MAX_NAMES = 12
MAX_ERROR = 300  # what follows is mostly advice, or the values in full
SHORTEST_PLAIN = 4
SHORTEST_COMPOUND = 5
LONGEST = 60

_PATH = Pattern(r"\S*[/\\]\S*|\S+\.py\b\S*")
_QUOTED = Pattern(r"['\"`‘](?:--)?([A-Za-z_][\w.-]*)(?:\(\))?['\"`’]")
# A value without quotes ends its clause, as in "unknown loss type: dapo" and "missing task lambada".
_VALUE = Pattern(
    r"(?i)(?:(\w+)(?:: |=)|\b(?:got|unknown|unsupported|invalid|missing) (?:[a-z]+ )?)([a-z][\w-]*)(?:\.?$|[,;)]|\. )"
)
_MODEL = Pattern(r"(?:^|[\s'\"(])[\w-]+/([A-Za-z]+)[\d.]*-[\w.-]*\d[\w.-]*(?:$|[\s'\",)])")  # org/Mistral-7B
_PIECE = Pattern(r"[A-Za-z][A-Za-z0-9]*")
_FLAG = Pattern(r"--([a-z]\w*(?:-\w+)*)")
_UNKNOWN_FLAG = Pattern(r"(?i)unrecogni[sz]ed|unknown (?:option|flag|argument)|no such option")
_LOOKED_IN = Pattern(r"(?:from|module) '[\w.]+'")  # that module's file is matched by its whole path
# What such a value lacks was never defined on it: the value is wrong, and not the name.
_OF_PLAIN_VALUE = Pattern(r"'(?:NoneType|str|int|float|bool|list|tuple|dict|set|bytes)' object has no attribute '\w+'")
_COMPOUND = Pattern(r"[A-Za-z0-9]_+[A-Za-z0-9]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_KIND_OF_ERROR = Pattern(r"(?:Error|Exception|Warning|Failed|Failure)$|^(?:assert|EXPECT_|ASSERT_)")
# Any patch may hold these.
_OF_LANGUAGE = frozenset(map(str.lower, (*dir(builtins), *keyword.kwlist)))
_EVERYDAY = _OF_LANGUAGE | vocabulary(
    """
    nonetype self args kwargs name value values text file path size shape type dtype item items result results
    output input inputs outputs default none null true false string error torch numpy cuda float16 float32 bfloat16
    int32 int64 ndarray dataframe pytorch github size_t uint32_t int32_t int64_t uint64_t label labels weight bias
    state status content message length count exit_code return_code returncode stdout stderr unique_ptr shared_ptr
    site_packages pytest
    function method module generator coroutine async_generator cuda_launch_blocking torch_use_cuda_dsa non-pytorch
    pytorch_cuda_alloc_conf expandable_segments max_split_size_mb nccl_debug
    failed denied refused timeout unknown found argument arguments attribute option options instead base small large
    tiny instruct chat auto
    """
)


class Name(NamedTuple):
    text: str
    is_compound: bool  # `rope_scaling` is hardly in a patch by chance, but a quoted `chunk` can be
    is_of_parameter: bool = False  # the test's, which may have nothing to do with why it fails

    @property
    def key(self) -> int:
        return word_key(self.text)


def names_in(error: str) -> list[Name]:
    """The compound ones first."""
    message = error.partition(" +  where ")[0][:MAX_ERROR]
    models = [match[1] for match in _MODEL.finditer(message)]
    text = _LOOKED_IN.sub(" ", _PATH.sub(" ", message))
    quoted = {word for match in _QUOTED.finditer(text) for word in words_in(match[1])[-1:]}
    flags = {match[1] for match in _FLAG.finditer(text)}
    values = {match[2] for match in _VALUE.finditer(text) if not _KIND_OF_ERROR.search(match[1] or "")}
    quoted |= flags
    chosen = {*quoted, *values, *models}
    if not _UNKNOWN_FLAG.search(text):
        flags = {flag for flag in flags if "-" in flag}
    incidental = {word for found in _OF_PLAIN_VALUE.findall(text) for word in words_in(found)}

    names = {}
    for word in (*words_in(text), *models):
        if word.lower() in _EVERYDAY or is_common(word) or _KIND_OF_ERROR.search(word) or len(word) > LONGEST:
            continue
        is_compound = bool(_COMPOUND.search(word)) or word in flags or ("-" in word and word in quoted)
        if is_compound and len(word) >= SHORTEST_COMPOUND and word not in incidental:
            names[word] = Name(word, is_compound=True)
        elif word in chosen and len(word) >= SHORTEST_PLAIN and not word.startswith("__"):
            names[word] = Name(word, is_compound=False)
    return sorted(names.values(), key=lambda name: not name.is_compound)[:MAX_NAMES]


def parameter_of(test: str) -> str:
    return test.partition("[")[2].removesuffix("]")[:MAX_ERROR]


def names_of_parameters(tests: Sequence[str]) -> list[Name]:
    """Only what all the failing tests share can be why they fail."""
    each_has = [{part for word in words_in(parameter_of(test)) for part in (word, *word.split("-"))} for test in tests]
    names = [
        Name(word, is_compound=bool(_COMPOUND.search(word)), is_of_parameter=True)
        for word in sorted(set.intersection(*each_has) if each_has else ())
        if SHORTEST_PLAIN <= len(word) <= LONGEST and word.lower() not in _EVERYDAY and not is_common(word)
    ]
    return sorted(names, key=lambda name: not name.is_compound)[:MAX_NAMES]


@lru_cache(REMEMBERED)
def pieces_of(path: str) -> frozenset[int]:
    """The keys of its folders, of its name, and of the words in that name."""
    parts = splitext(path)[0].split("/")
    return frozenset(map(word_key, (*parts, *_PIECE.findall(parts[-1]))))


def names_of_benchmark(benchmark: str) -> list[Name]:
    """Each word of a benchmark's name is chosen, but also says less than a name in an error."""
    words = words_in(benchmark.rpartition("::")[2].partition("[")[0][:MAX_ERROR])
    names = {}
    for word in words:
        bare = word.removeprefix("test_").removeprefix("bench_").removeprefix("BM_")
        for text in (word, bare):
            if len(text) >= SHORTEST_PLAIN and text.lower() not in _EVERYDAY and not is_common(text):
                names[text] = Name(text, is_compound=False)
    return list(names.values())[:MAX_NAMES]
