"""The errors that a job's cause may hide: in its own step, and in every other step that failed."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from ingest.parsers.logs.causes.categories import NEIGHBOUR_LINES
from ingest.parsers.logs.causes.failed_tests import failed_count
from ingest.parsers.logs.causes.output import LAST_LINES, StepOutput
from ingest.parsers.logs.causes.steps import LoggedStep
from ingest.parsers.logs.causes.stops import stop_in
from ingest.parsers.logs.clues import Clue, Clues
from ingest.parsers.logs.clues.forms import Kind
from ingest.parsers.logs.clues.ranking import chains_of
from ingest.parsers.logs.clues.wrappers import is_echo
from ingest.parsers.logs.novelty import Baseline
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import mask
from ingest.parsers.stop_words import say_no_results
from ingest.parsers.types import MACHINE_FAULTS, MAX_OTHER_ERRORS, Category, Error, OtherError, Session, Step

MAX_STEPS = 10
SECOND = timedelta(seconds=1)  # GitHub times steps no finer

_OUTSIDE = frozenset({*MACHINE_FAULTS, Category.NETWORK})
_OF_THE_CODE = frozenset({Category.LINT, Category.TEST, Category.SCRIPT})
# No library reports a fault of the machine or the network as one of these. Node's `fetch` is the exception.
_MISTAKE = Pattern(r"^(?:Type|Name|Attribute|Assertion|Index|Value|Syntax|Reference|ZeroDivision|UnboundLocal)Error\b")
_FETCH_FAILED = "fetch failed"
_FAILED_CHECK = Pattern(
    r"(?i)\b(?:below|above|under|exceed(?:s|ed)?|than)\b.*\b(?:threshold|tolerance|baseline)\b"
    r"|\bregress(?:ed|ions? (?:of|in|detected|found))\b|: command not found"
)


class OtherErrors:
    def __init__(self, cause: Error, sessions: Sequence[Session], clues: Clues, baseline: Baseline) -> None:
        self._cause = cause
        self._sessions = sessions
        self._clues = clues
        self._baseline = baseline

    def find(self, own: LoggedStep, logged: Sequence[LoggedStep], listed: Sequence[Step]) -> list[OtherError]:
        """`own` is the step that failed the job. `listed` are GitHub's, which tell those that were allowed to fail."""
        others = [step for step in logged if step.failed_at and step.first != own.first]
        others = [step for step in others if step.holds(self._cause.line) or not _was_tolerated(step, listed)]
        others = others[:MAX_STEPS]

        found = self._clear_errors(own)
        for step in others:
            found += self._clear_errors(step) or self._why_it_failed(step)

        # A container action fails without a word in the log.
        failed = [step for step in listed if step.conclusion == "failure"]
        for unlogged in failed[1 + len(others) :]:
            found.append(OtherError(None, f"The step “{unlogged.name}” failed too.", Category.UNKNOWN))

        by_form = {mask(error.text): error for error in reversed(found)}
        by_form.pop(mask(self._cause.text.partition("\n")[0]), None)
        return sorted(by_form.values(), key=found.index)[:MAX_OTHER_ERRORS]

    def _clear_errors(self, step: LoggedStep) -> list[OtherError]:
        if not step.output:
            return []
        clues = self._clues.finder(step.output).find(LAST_LINES, self._clues.is_dismissed)
        tests = self._spans_of_tests(step)
        clues = [clue for clue in clues if not any(clue.line in span for span in tests)]
        faults = [clue.position for clue in clues if clue.category in _OUTSIDE]

        loud = [clue for clue in clues if not clue.is_played_down and not is_echo(clue.text)]
        clear = [clue for clue in loud if _is_error_of_code(clue)]
        for chain in chains_of([clue for clue in loud if clue.raised]):
            clear += _standing_for(chain, faults)

        clear = [clue for clue in clear if not self._repeats_cause(clue)]
        unusual = [clue for clue in clear if not self._baseline.knows(clue.passage.text(clue.line))]
        return [self._noted(clue) for clue in sorted(unusual, key=lambda clue: clue.line)]

    def _repeats_cause(self, clue: Clue) -> bool:
        """Outer runners and scripts name the failed test once more."""
        test = self._cause.test_id.rpartition("::")[2]
        is_recap = bool(test) and test in clue.text and not (clue.raised or clue.kind is Kind.DIAGNOSTIC)
        return is_recap or clue.line == self._cause.line

    def _spans_of_tests(self, step: LoggedStep) -> list[range]:
        """What tests print is judged with them."""
        own = [session for session in self._sessions if step.holds(session.line)]
        judged = [session for session in own if session.complete or failed_count(session)]
        return [range(session.line or 0, (session.last_line or step.last) + 1) for session in judged]

    def _noted(self, clue: Clue) -> OtherError:
        category = clue.category or clue.form_category or Category.SCRIPT
        came_first = clue.line < (self._cause.line or 0)
        is_new = self._baseline.is_new(clue.passage.text(clue.line))
        stands_alone = is_new and (category == Category.LINT or (came_first and _is_mistake(clue)))
        return OtherError(clue.line, clue.message().essence.partition("\n")[0], category, stands_alone)

    def _why_it_failed(self, step: LoggedStep) -> Iterator[OtherError]:
        """Of a further step with no clear error. It must still be accounted for."""
        assert step.failed_at
        stop = stop_in([step.failed_at.text])
        has_failed_tests = any(failed_count(session) for session in self._sessions if step.holds(session.line))
        if step.holds(self._cause.line) or has_failed_tests or (stop and stop.category != Category.TIMEOUT):
            return

        output = StepOutput(step, "", self._clues, self._baseline)
        error = output.error() or output.admission()
        if error and not say_no_results([error.text, step.failed_at.text]):
            yield OtherError(error.line, error.text.partition("\n")[0], error.category)


def _was_tolerated(step: LoggedStep, listed: Sequence[Step]) -> bool:
    """With `continue-on-error` the log has the same ending, but GitHub says that the step passed."""
    time = step.failed_at and step.failed_at.time
    if not time:
        return False
    timed = [each for each in listed if each.started_at and each.conclusion != "skipped"]
    around = [each for each in timed if (each.started_at or time) <= time <= (each.completed_at or time) + SECOND]
    return bool(around) and all(each.conclusion == "success" for each in around)


def _is_error_of_code(clue: Clue) -> bool:
    """Of those that are no exception."""
    if clue.raised or clue.is_wrapper:
        return False
    if clue.kind in (Kind.DIAGNOSTIC, Kind.ASSERTION, Kind.FAILED_TEST) or clue.category == Category.CRASH:
        return True
    if clue.kind is Kind.VERDICT:
        return clue.form_category in _OF_THE_CODE
    return bool(_FAILED_CHECK.search(clue.text))


def _is_mistake(clue: Clue) -> bool:
    is_named = bool(_MISTAKE.search(clue.text)) and _FETCH_FAILED not in clue.text
    return clue.kind is Kind.DIAGNOSTIC or (is_named and clue.category not in _OUTSIDE)


def _standing_for(chain: Sequence[Clue], faults: Sequence[int]) -> list[Clue]:
    """`chain` are exceptions that led to each other, and `faults` the positions of the outside world's."""
    if outside := next((clue for clue in chain if clue.category in _OUTSIDE), None):
        # The rest only pass it on, unless it struck while a mistake was being handled.
        return [clue for clue in chain if clue.line < outside.line and _is_mistake(clue)]

    last = chain[-1]
    is_beside_fault = any(abs(last.position - position) <= NEIGHBOUR_LINES for position in faults)
    is_its_report = is_beside_fault and not (last.ends_traceback or _is_mistake(last))
    return [] if is_its_report else [min(reversed(chain), key=lambda clue: clue.rank)]
