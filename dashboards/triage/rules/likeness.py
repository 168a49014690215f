"""Whether two failures are the same. A signature masks numbers and paths, and those can be the whole difference."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from dashboards.kit import words
from dashboards.triage.terms import Fault, Symptom, Trial
from ingest.parsers.logs.clues.wrappers import says_nothing
from ingest.parsers.logs.sessions import UNEXPLAINED
from ingest.parsers.patterns import Match, Pattern
from ingest.parsers.signatures import mask
from ingest.parsers.types import MAX_COMPLAINTS, Category, Complaint

COMPARED_LENGTH = 400  # characters; a stored text may be cut soon after
VARYING_FROM = 3  # so many different files or tests show that it may be any

# How far a number may lie outside those seen before: some times their range, or a share of their size.
RANGES_OUTSIDE = 3
SHARE_OUTSIDE = {1: 0.5, 2: 0.3}  # by how many were seen
LEAST_SHARE_OUTSIDE = 0.06
# Or, for a number of one digit, a few steps of that digit.
ROUGH_BELOW = 10
ROUGH_STEPS = 2.5
LARGER_ALLOCATION = 8  # times
SMALL_ALLOCATION_KB = 512 * 1024

# The numbers of these describe the machine at that moment.
_CIRCUMSTANTIAL = frozenset({Category.NCCL, Category.NETWORK, Category.GPU, Category.DISK, Category.CRASH})

_TELLING_BY_ITSELF = frozenset({*_CIRCUMSTANTIAL, Category.TIMEOUT, Category.OOM, Category.RUNNER_LOST})

_SENTENCE_END = Pattern(r"[.!] |\n")
_PATH = Pattern(r"[\w.@+~:-]*(?:[/\\][\w.@+~-]+)+")
_PLACE_IN_FILE = Pattern(r"\.[A-Za-z]\w*(?::\d+(?::\d+)?|\(\d+(?:, ?\d+)?\))")  # any edit above it moves it
_PIN = Pattern(r"[A-Za-z][\w.-]*[=<>~]=\d[\w.+]*")
_INCIDENTAL = Pattern(
    r"(?i)\b(?:rank|gpu|npu|cuda|device|pid|process|port|line|worker|seed|id|step|iteration)[ :=#]*\d+"
    r"|at index \(?[\d, ]+|\b0x[0-9a-f]+|\b\d{4}-\d\d-\d\d\S*|\b\d+:\d\d(?::\d\d)?\S*|\b\d+(?:\.\d+){3}(?::\d+)?"
    r"|\b[a-z_]+\d\w*|\b\d+[a-df]\w{5,}"
)
_NUMBER = Pattern(r"-?\d{1,15}(?:\.\d+)?(?:e[+-]?\d{1,2})?")
_ALLOCATION = Pattern(r"[Tt]ried to allocate (\d{1,9}(?:\.\d+)?) ?([KMGT])")
_BARE = Pattern(r"(?:[\w.]*(?:Error|Exception|Failed):? ?)?(?:assert )?(?:False|None|0)?")
_HOOK_VERDICT = Pattern(r"\.{4}Failed$")


class Difference(NamedTuple):
    how: str  # completes "…, but"
    is_sure: bool = False  # it shows a further fault, and not only that there may be one
    complaint: Complaint | None = None


def is_like(symptom: Symptom, other: Symptom) -> bool:
    """The first sieve. `difference` then weighs all that pass it."""
    if symptom.complaints and other.complaints:
        return not _forms(symptom.complaints).keys().isdisjoint(_forms(other.complaints))
    return symptom.signature_id == other.signature_id


def is_bare(fault: Fault) -> bool:
    """It says that something failed, and nothing else."""
    text = fault.symptom.text
    if complaints := fault.symptom.complaints:
        return all(_HOOK_VERDICT.search(complaint.text) for complaint in complaints)
    if not fault.test and fault.category == Category.UNKNOWN:
        return True  # a line that stood out only by being new, and may be new in any failure
    if not fault.test and fault.category not in _TELLING_BY_ITSELF and _only_reports_failure(text):
        return True
    return not fault.is_certain or text == UNEXPLAINED or bool(_BARE.fullmatch(text))


def _only_reports_failure(text: str) -> bool:
    """As `Build failed! Uploading the log` does."""
    return says_nothing(_SENTENCE_END.split(text)[0]) and not any(sign in text for sign in ":'`\"")


def difference(fault: Fault, precedents: Sequence[Trial]) -> Difference | None:
    """What sets it apart from failures that are like it, if anything."""
    seen = [trial.symptom for trial in precedents if trial.symptom]
    symptom = fault.symptom
    if further := _further_steps(fault, seen):
        return Difference(f"here {words.listing(f'“{step}”' for step in further)} failed as well", is_sure=True)
    if symptom.complaints and any(other.complaints for other in seen):
        return _further_complaints(fault, seen)
    if fault.category == Category.TIMEOUT and not fault.test:
        return _other_hang(symptom, seen)
    if any(other.text == symptom.text for other in seen):
        return None
    return _other_names(fault, seen) or _other_numbers(fault, seen)


def _further_steps(fault: Fault, seen: Sequence[Symptom]) -> list[str]:
    """A step with `if: always()` can fail by itself after the one that holds the cause."""
    known = {step for symptom in seen for step in symptom.failed_steps}
    if fault.step not in known:
        return []  # they are of another job, whose steps have other names
    return sorted(fault.symptom.failed_steps - known)


@lru_cache(maxsize=4096)
def form_of(text: str) -> tuple[str, frozenset[str]]:
    return mask(text), _names(text)


def _forms(complaints: Sequence[Complaint]) -> Counter[object]:
    return Counter(form_of(complaint.text) for complaint in complaints)


def first_unseen(errors: Sequence[Complaint], seen: Sequence[Symptom]) -> Complaint | None:
    known = {form_of(_first_line(symptom.text)) for symptom in seen}
    known |= {form_of(complaint.text) for symptom in seen for complaint in symptom.complaints}
    return next((error for error in errors if form_of(error.text) not in known), None)


def _further_complaints(fault: Fault, seen: Sequence[Symptom]) -> Difference | None:
    known: Counter[object] = Counter()
    for symptom in seen:
        known |= _forms(symptom.complaints)

    further = []
    for complaint in fault.symptom.complaints:
        form = form_of(complaint.text)
        if not known[form]:
            further.append(complaint)
        elif fault.category == Category.LINT:  # a compiler repeats a header's error for each file that includes it
            known[form] -= 1

    if further:
        telling = [complaint for complaint in further if not _HOOK_VERDICT.search(complaint.text)] or further
        how = f"{words.count(len(telling), 'complaint is', 'complaints are')} only here"
        return Difference(how, is_sure=True, complaint=telling[0])
    if len(fault.symptom.complaints) == MAX_COMPLAINTS:
        return Difference("there are too many complaints to compare them all")
    return None


def _other_hang(symptom: Symptom, seen: Sequence[Symptom]) -> Difference | None:
    places = {other.stuck_in for other in seen}
    if len(places) >= VARYING_FROM or any(symptom.stuck_in == place or symptom.stuck_in & place for place in places):
        return None
    return Difference("here it hung in another place")


def _names(text: str) -> frozenset[str]:
    """The files, addresses and versions that it names. A path counts by its end, which is the same on any machine."""
    ends = [path.replace("\\", "/").rpartition("/")[2] for path in _PATH.findall(text[:COMPARED_LENGTH])]
    return frozenset([*(mask(end) for end in ends), *_PIN.findall(text[:COMPARED_LENGTH])])


def names_the_same(symptom: Symptom, other: Symptom) -> bool:
    return _names(_first_line(symptom.text)) == _names(_first_line(other.text))


def _other_names(fault: Fault, seen: Sequence[Symptom]) -> Difference | None:
    if fault.category in _CIRCUMSTANTIAL or fault.category == Category.OOM:
        return None
    known = {_names(_first_line(symptom.text)) for symptom in seen}
    if _names(_first_line(fault.symptom.text)) in known or len(known) >= VARYING_FROM:
        return None
    return Difference("here it names another file, address or version")


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _numbers(text: str) -> list[str]:
    text = _PLACE_IN_FILE.sub(" ", text[:COMPARED_LENGTH])
    return _NUMBER.findall(_INCIDENTAL.sub(" ", _PATH.sub(_unless_fraction, text)))


def _unless_fraction(path: Match[str]) -> str:
    return path[0] if path[0].replace("/", "").isdigit() else " "


def _other_numbers(fault: Fault, seen: Sequence[Symptom]) -> Difference | None:
    if fault.category == Category.OOM:
        return _larger_allocation(fault.symptom, seen)
    if fault.category in _CIRCUMSTANTIAL:
        return None

    # The later lines of a message come and go, so where no whole one is alike the first lines are compared.
    for part in (str, _first_line):
        text = part(fault.symptom.text)
        numbers = _numbers(text)
        alike = [_numbers(part(other.text)) for other in seen if mask(part(other.text)) == mask(text)]
        comparable = [others for others in alike if len(others) == len(numbers)]
        if comparable:
            is_exact = fault.is_generic and _are_counts(numbers)
            for number, *others in zip(numbers, *comparable, strict=True):
                if not _is_near(number, others, fault.is_generic) or (is_exact and _is_unheard_of(number, others)):
                    return Difference(f"its numbers differ: {number} here, {others[-1]} there")
            return None
    return Difference("its words differ") if fault.is_generic else None


def compares_counts(fault: Fault) -> bool:
    """As `assert 404 == 200` does. Unlike measurements, whole numbers that are close are not alike."""
    return fault.is_generic and _are_counts(_numbers(fault.symptom.text))


def _are_counts(numbers: Sequence[str]) -> bool:
    return bool(numbers) and all(number.lstrip("-").isdigit() for number in numbers)


def _is_unheard_of(number: str, others: Sequence[str]) -> bool:
    return len(set(others)) == 1 and number != others[0]


def _is_near(number: str, others: Sequence[str], is_generic: bool) -> bool:
    if len(others) == 1 and number.isdigit() and not is_generic:
        return True  # one sighting does not tell whether a count varies, and the words say enough

    value = float(number)
    values = [float(other) for other in others]
    size = max(abs(value), *map(abs, values))
    share = SHARE_OUTSIDE.get(len(values), LEAST_SHARE_OUTSIDE)
    last_place = 0 if "e" in number else 10 ** -len(number.partition(".")[2])
    is_rough = abs(value) < ROUGH_BELOW * last_place and value != 0
    margin = max(RANGES_OUTSIDE * (max(values) - min(values)), share * size, is_rough * ROUGH_STEPS * last_place)
    return min(values) - margin <= value <= max(values) + margin


def _allocation_kb(text: str) -> float | None:
    match = _ALLOCATION.search(text)
    return float(match[1]) * 1024 ** "KMGT".index(match[2]) if match else None


def _larger_allocation(symptom: Symptom, seen: Sequence[Symptom]) -> Difference | None:
    """A small request fails when the device is full, whoever filled it. A huge one fails by itself."""
    asked = _allocation_kb(symptom.text)
    known = [size for other in seen if (size := _allocation_kb(other.text))]
    if asked and known and asked > LARGER_ALLOCATION * max(*known, SMALL_ALLOCATION_KB):
        return Difference("here it asked for far more memory")
    return None
