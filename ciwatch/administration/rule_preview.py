"""What a rule that is not saved yet would change in the reading of one stored log."""

from collections import Counter
from typing import NamedTuple

from django import forms
from django.db.models import BigIntegerField, QuerySet
from django.http import QueryDict

from ciwatch.administration.editors import EntryList, id_of
from ciwatch.administration.forms import SettingsForm
from dashboards.kit import words
from dashboards.kit.log_lines import LogLine, lines_between
from ingest import stored_settings
from ingest.config import RULES
from ingest.errors import UserError
from ingest.models import RED, Job, LogState
from ingest.parsers.logs.rules import Rule, Rules
from ingest.parsers.logs.scan import Log
from ingest.parsers.patterns import Pattern
from ingest.parsers.settings import laid_over
from ingest.parsers.types import MarkerKind, Reading
from ingest.results import corrections
from ingest.results.baselines import compared_for_reader
from ingest.results.job_cause import cause_of
from ingest.results.job_logs import read_job_log
from ingest.storage import raw

MAX_LINES = 8  # that are shown
MAX_OFFERED = 20  # jobs of each conclusion
MAX_TEXT = 300

# GitHub's address of a job, ciwatch's, or its bare id.
_JOB_ID = Pattern(r"(?:/jobs?/|^)(\d{1,19})(?:[/?#]|$)")


class Preview(NamedTuple):
    job: Job
    matches: int
    lines: list[LogLine]
    before: str
    after: str


def _with_logs() -> QuerySet[Job]:
    jobs = Job.objects.filter(log_state__in=(LogState.STORED, LogState.READ), is_copy=False)
    return jobs.select_related("repository", "run__workflow").order_by("-id")


class LogChoice(forms.Form):
    job = forms.CharField(
        label="Try it on the log of",
        help_text="A job's id, or its address here or on GitHub. The list has the newest.",
        widget=forms.TextInput({"list": "stored-logs", "autocomplete": "off"}),
        error_messages={"required": "Choose a job."},
    )

    def __init__(self, data: QueryDict | None, chosen: str) -> None:
        red = _with_logs().filter(conclusion__in=RED)[:MAX_OFFERED]
        green = _with_logs().filter(conclusion="success")[:MAX_OFFERED]
        self.offered = [*red, *green]
        newest = self.offered[0].pk if self.offered else ""
        super().__init__(data, initial={"job": chosen or newest}, use_required_attribute=False)

    def clean_job(self) -> Job:
        match = _JOB_ID.search(self.cleaned_data["job"])
        job_id = int(match[1]) if match else 0
        job = _with_logs().filter(pk=job_id).first() if job_id <= BigIntegerField.MAX_BIGINT else None
        if not job:
            raise forms.ValidationError("No log of such a job is stored; choose one from the list.")
        return job


def preview_of(editor: EntryList, form: SettingsForm, replacing: str | None, job: Job) -> Preview:
    """Raises UserError if the log is lost, and pydantic's ValidationError if the rule cannot be used."""
    rules = _rules_with(editor, form, replacing)
    try:
        numbers = _matching_lines(job, form.settings)
        return Preview(
            job=job,
            matches=len(numbers),
            lines=[_line(job, number) for number in numbers[:MAX_LINES]],
            before=_outcome(editor.key, job, RULES.get()),
            after=_outcome(editor.key, job, rules),
        )
    except FileNotFoundError:
        raise UserError("That job's log is no longer stored; choose another.") from None


def _rules_with(editor: EntryList, form: SettingsForm, replacing: str | None) -> Rules:
    sections = dict(stored_settings.current().sections)
    entries = editor.whole_list(sections)
    if replacing is None:
        entries = editor.with_new(entries, form.values)
    else:
        entries = [form.values if id_of(entry) == replacing else entry for entry in entries]
    editor.replace_list(sections, entries)
    return laid_over(RULES.in_file(), RULES.validate(sections[RULES.name]))


def _matching_lines(job: Job, rule: Rule) -> list[int]:
    log = Log()
    numbers = []

    def note(text: str) -> None:
        if rule.search(text):
            numbers.append(log.number)

    with raw.opened(job.raw_key) as stream:
        log.scan(stream, [], always=[(rule.pattern, note)])
    return numbers


def _line(job: Job, number: int) -> LogLine:
    with raw.opened(job.raw_key) as stream:
        (line,) = lines_between(stream, number, number)
    return line._replace(text=words.shortened(line.text, MAX_TEXT))


def _outcome(kind: str, job: Job, rules: Rules) -> str:
    in_force = corrections.for_parser(corrections.in_force(job.repository_id))
    reading = read_job_log(job, compared_for_reader(job).baseline, in_force, rules)
    describe = {"cause": _cause, "test": _tests, "metric": _metrics, "untested": _untested}[kind]
    return describe(job, reading)


def _cause(job: Job, reading: Reading) -> str:
    cause = cause_of(job, reading, reading.sessions, {})
    if not cause:
        return "No cause, since the job did not fail."
    if not cause.certain:
        return "ciwatch cannot tell why it failed."
    where = f", at line {cause.line:,}" if cause.line else ""
    return f"{cause.category}{where}: {words.shortened(cause.text, MAX_TEXT)}"


def _tests(_job: Job, reading: Reading) -> str:
    outcomes = Counter(test.outcome for test in reading.tests)
    return ", ".join(f"{number:,} {outcome}" for outcome, number in sorted(outcomes.items())) or "No test."


def _metrics(_job: Job, reading: Reading) -> str:
    shown = [f"{each.benchmark} {each.metric} = {words.quantity(each.value, each.unit)}" for each in reading.metrics]
    return f"{words.count(len(shown), 'value')}: {words.listing(shown, MAX_LINES)}" if shown else "No value."


def _untested(_job: Job, reading: Reading) -> str:
    lines = [marker.line for marker in reading.markers if marker.kind == MarkerKind.UNTESTED]
    return f"Line {lines[0]:,} says that it tested nothing." if lines else "No line says that it tested nothing."
