"""What kind of thing a metric is, by its unit and then by its name. Unknown is better than wrong."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

from ingest.parsers.conversions import CACHED_NAMES, SECONDS, conversion, is_rate, is_rate_without_per
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Better

MAX_NAME_CHARACTERS = 300  # as much as is stored


class Kind(Enum):
    DURATION = auto()
    SPEED = auto()
    GAIN = auto()  # anything else of which more is better
    COST = auto()
    UNKNOWN = auto()


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


BETTER = {Kind.DURATION: Better.LOWER, Kind.SPEED: Better.HIGHER, Kind.GAIN: Better.HIGHER, Kind.COST: Better.LOWER}

# Two words in a row are looked up too, as one: `hit rate`.
_WORDS = {
    Kind.DURATION: """time times timing timings walltime runtime duration elapsed latency latencies lat ttft tpot itl
        ttfb tbt e2el rtt delay 延迟 时延 耗时""",
    Kind.SPEED: """throughput thrpt tput goodput bandwidth bw busbw algbw speedup ips fps qps rps tps sps wps iops hz
        tflops gflops mflops pflops mfu hfu ipc gbps mbps 吞吐 吞吐量""",
    Kind.GAIN: """accuracy accuracies acc f1 bleu sacrebleu chrf meteor rouge auc auroc roc precision recall score
        scores reward rewards coverage miou iou dice ndcg mrr psnr ssim pearson spearman spearmanr correlation mcc
        efficiency passed exactmatch hitrate successrate passrate winrate acceptancerate acceptrate acceptlength
        acceptancelength compressionratio passat mapat apat attainment 准确率 精度""",
    Kind.COST: """loss losses perplexity ppl nll bpb wer cer mse rmse mae mape fid error errors err failure failures
        failed fail miss misses fault faults timeouts retries dropped drops crashes violations warnings leak leaks
        leaked memory mem ram rss vram heap footprint bytes alloc allocs allocated allocation allocations
        instruction instructions cycles cost usd dollars gas overhead jitter slowdown energy joules
        filesize binarysize codesize bundlesize modelsize imagesize lpips
        preemption preemptions retransmits retransmissions
        falsepositive falsepositives falsenegative falsenegatives 显存 内存 损失""",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_STEM = Pattern(r"(throughput|bandwidth|speedup|accuracy|latency|duration|runtime|perplexity|memory)|^(rouge)")

SPREADS = word_set("std stddev stdev stderr sd var variance cv sem mad iqr deviation")
# After a quantity, these make it a setting, a share or a comparison, which may be good either way.
_UNSETTLING = SPREADS | word_set(
    """scale scaling coef coeff coefficient weight factor threshold limit budget target ratio fraction diff delta
    change utilization utilisation util rejected free available stamp step steps id
    clipfrac chosen hist dist"""
)
_LESS_OF_IT = word_set("reduction saving savings saved improvement drop degradation")
_PREPOSITIONS = word_set("per to at under for with without of on vs after until including excluding incl excl")
_PLAIN_COUNTS = frozenset(["", "1", "count", "counts", "events", "n"])  # as a rate's unit, they leave it to the name
# Of which any amount each second may be wanted, though it is a cost by itself.
_WORK_DONE = word_set("""bytes memory mem alloc allocs allocation allocations instruction instructions cycles gas""")
# Unwanted where they are counted, though `batch_size_before_oom` is not.
_MISHAPS = word_set("oom ooms stalls restarts deadlocks exceptions rejections lost contextswitches")

_WORD = Pattern(r"[A-Z]+[a-z]*\d*|[a-z]+\d*[a-z]*\d*|\d+|[^\x00-\x7f]+")
_AS_PER = Pattern(r"(?i)/(?:s|sec|second|ms|us|min|h)\b")
_AS_WITH = Pattern(r"(?i)\bw/(?:o\b| )")
_MISLEADING = Pattern(
    r"\b(?:(?:mixed|half|single|double|full) precision|z score|gradient acc|grad acc|time stamp"
    r"|(?:attack|jailbreak) success)\b"
)
_GARBAGE = Pattern(r"\b(?:alloc(?:ation)? rate|gc churn)\b")
_GROWING_MEMORY = Pattern(r"\b(?:memory|mem|heap|rss|vram) (?:growth|leak|leaked|increase|churn)(?: rate)?$")
_SPARE_TIME = Pattern(r"^(?:uptime|mtbf|mttf)\b|\btime (?:saved|savings?|between failures|to failure)\b")
_SPARE_BYTES = Pattern(r"\b(?:(?:free|available) (?:mem|memory|bytes|space)|(?:mem|memory) (?:free|available)|saved)\b")
_STATED = {
    Better.HIGHER: Pattern(r"(?i)↑|(?:higher|bigger|larger|more)[ _-]?(?:is[ _-]?)?better"),
    Better.LOWER: Pattern(r"(?i)↓|(?:lower|smaller|less)[ _-]?(?:is[ _-]?)?better"),
}


def stated_in(text: str) -> Better | None:
    """As in a column's title: `score (lower is better)`."""
    return next((better for better, pattern in _STATED.items() if pattern.search(text)), None)


@lru_cache(maxsize=CACHED_NAMES)
def words_of(name: str) -> tuple[str, ...]:
    text = _AS_PER.sub(" per s", name[:MAX_NAME_CHARACTERS].replace("@", " at "))
    text = _AS_WITH.sub(" with ", text)
    return tuple(word.lower() for word in _WORD.findall(text))


@lru_cache(maxsize=CACHED_NAMES)
def kind_of(name: str, unit: str) -> Kind:
    unit = conversion(name, unit).unit
    amount = unit.partition("/")[0]
    words = words_of(name)

    if is_rate(unit):
        return _kind_of_rate(amount, words)
    if amount == "s":
        return Kind.UNKNOWN if _SPARE_TIME.search(" ".join(words)) else Kind.DURATION
    if amount == "B":
        return Kind.UNKNOWN if _SPARE_BYTES.search(" ".join(words)) else Kind.COST

    by_unit = _kind_by_words(words_of(amount))  # `allocs/op`, `tick time (ms)`
    if by_unit != Kind.UNKNOWN and amount.lower() not in ("score", "times"):  # which may be of anything
        return by_unit
    if is_rate_without_per(name):
        return Kind.SPEED
    return _kind_by_words(words)


def _kind_of_rate(amount: str, words: Sequence[str]) -> Kind:
    if amount == "s" or (len(words) > 1 and words[-1] in SPREADS):
        return Kind.UNKNOWN
    if amount in ("$", "€") or _GARBAGE.search(" ".join(words)):
        return Kind.COST
    if amount == "B" and _GROWING_MEMORY.search(" ".join(words)):
        return Kind.COST

    counted = words if amount.lower() in _PLAIN_COUNTS else words_of(amount)
    if _is_unwanted(counted) or _befalls(words, amount):
        return Kind.COST
    # `failed requests` in req/s are unwanted, but `test_error_path` in iter/s is a speed.
    is_named_so = len(words) <= 3 and words and words[0] in ("failed", "dropped", "rejected")
    is_error_rate = len(words) > 1 and words[-1] == "rate" and _is_unwanted(words[-2:])
    return Kind.COST if is_named_so or is_error_rate else Kind.SPEED


def _is_unwanted(counted: Sequence[str]) -> bool:
    last = counted[-3:]
    if _MISHAPS.intersection([*last, "".join(last[-2:])]):
        return True
    return any(_KINDS.get(word) == Kind.COST and word not in _WORK_DONE for word in last)


def _befalls(words: Sequence[str], amount: str) -> bool:
    """Whether the name is a mishap of the very thing that the unit counts: `frame drops` in frames/s."""
    noun = amount.lower().removesuffix("s")
    if len(words) < 2 or len(noun) < len("req") or noun == "iter":  # a harness counts any test in iterations
        return False
    return words[-2].startswith(noun) and _is_unwanted(words[-1:])


def _kind_by_words(words: Sequence[str]) -> Kind:
    words = _MISLEADING.sub("", " ".join(words)).split()
    if not words or words[-1] in SPREADS or _SPARE_TIME.search(" ".join(words)):
        return Kind.UNKNOWN
    if len(words) > 1 and _KINDS.get(words[0]) == Kind.DURATION and words[1] in SECONDS:  # `timing_s/reward`
        return Kind.DURATION

    for place, word in enumerate(words[:-1]):
        if word == "per" and words[place + 1] in SECONDS:
            return _kind_per_time(words[:place], words[place + 2 :])

    # What stands before a preposition is the quantity: `time_to_accuracy`, `throughput_at_p99_latency`.
    end = next((place for place, word in enumerate(words) if word in _PREPOSITIONS and place), len(words))
    head = words[:end]
    if words[end : end + 1] == ["per"]:
        if head[-1] in SECONDS:
            return Kind.DURATION
        if words[end + 1 :] == ["cycle"] or head[-1] == "bits":
            return Kind.COST if head[-1] == "bits" else Kind.GAIN
        return _last_kind(head) or Kind.UNKNOWN

    kind = _last_kind(head) or _last_kind(words) or Kind.UNKNOWN
    return Kind.UNKNOWN if SPREADS.intersection(words[:2]) and kind != Kind.DURATION else kind


def _kind_per_time(counted: Sequence[str], rest: Sequence[str]) -> Kind:
    if SPREADS.intersection([*counted[:1], *rest]) or (counted and counted[-1] in SECONDS):
        return Kind.UNKNOWN
    return Kind.COST if _is_unwanted(counted) else Kind.SPEED


def _last_kind(words: Sequence[str]) -> Kind | None:
    """The last word is the quantity: `reward_loss`, `latency_speedup`."""
    if words[-1] == "ops":
        return Kind.SPEED if len(words) == 1 else None

    for place in reversed(range(len(words))):
        kind = _kind_of_word(words, place)
        if not kind:
            continue

        after = words[place + 1 :]
        if _LESS_OF_IT.intersection(after):
            return _kind_of_difference(kind, after)
        is_timed_step = kind == Kind.DURATION and after in (["step"], ["steps"])
        return Kind.UNKNOWN if _UNSETTLING.intersection(after) and not is_timed_step else kind
    return None


def _kind_of_word(words: Sequence[str], place: int) -> Kind | None:
    word = words[place]
    pair = "".join(words[place - 1 : place + 1]) if place else ""
    if kind := _KINDS.get(pair) or _KINDS.get(word) or _KINDS.get(word.rstrip("0123456789")):
        return kind
    stem = _STEM.search(word)
    return _KINDS[stem[1] or stem[2]] if stem else None


def _kind_of_difference(kind: Kind, after: Sequence[str]) -> Kind:
    """`latency_reduction` is a gain, and `accuracy_drop` a cost."""
    if "improvement" in after:
        return Kind.GAIN
    if "degradation" in after:
        return Kind.COST
    return Kind.GAIN if BETTER[kind] == Better.LOWER else Kind.COST
