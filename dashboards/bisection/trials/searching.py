"""Looking for a test that a trial's job did not run: in the commit's files, and in the run's other jobs."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.search.noise import Verdict
from dashboards.bisection.terms import Kind
from dashboards.bisection.trials import absence, judging, reading
from dashboards.bisection.trials.absence import Absence, Known, absence_in
from dashboards.bisection.trials.judging import JobReading, Judgement
from ingest.github.lookups import file_text_now
from ingest.models import RED, Job, Run
from ingest.parsers.identity import base_name
from ingest.parsers.patterns import Pattern

MOST_OTHER_JOBS = 20  # whose logs are read

_PLAIN_PATH = Pattern(r"(?:\w[\w.-]*/)*\w[\w.-]*\.py")  # since it comes from a log


def reconsidered(
    bisection: Bisection, trial: Trial, run: Run, own: Sequence[JobReading], others: Sequence[Job], first: Judgement
) -> Judgement | None:
    """`first` is what its own jobs say. None until the whole run has ended, if that must be known."""
    target = bisection.target
    is_last = trial.position == len(bisection.plan.commits)  # it ran there once, so a dispatch must differ
    if not target.test or is_last or first.verdict == Verdict.BAD or first.is_mishap:
        return first
    if judging.results_of(target, own):
        return first

    is_missing = absence.is_missing(target, own)
    text = _text_if_telling(bisection, trial)
    has_no_file = text == ""
    is_unwritten = text is not None and _function(target.test) not in text
    # A class may inherit its tests, so only a job that would have shown it tells that one is not there.
    is_new_function = is_unwritten and target.test.count("::") == 1 and first.verdict == Verdict.GOOD
    if not (is_missing or is_new_function or (has_no_file and target.kind == Kind.TEST)):
        return first
    if not is_unwritten and not trial.run_has_ended:
        return None

    elsewhere = {} if is_unwritten else _read_others(bisection, run, others)
    return absence.judge(target, own, elsewhere, _known(bisection, trial, is_unwritten)) or first


def _function(test: str) -> str:
    return f"def {base_name(test).rpartition('::')[2]}("


def _text_if_telling(bisection: Bisection, trial: Trial) -> str | None:
    """Of its file; empty if there is none. A test's id may be rooted in another folder, and then tells nothing."""
    test = bisection.target.test
    path = test.partition("::")[0]
    repository = bisection.repository
    at_bad = file_text_now(repository, path, bisection.bad_sha) if _PLAIN_PATH.fullmatch(path) else None
    if not at_bad:
        return None
    missing_before = set(repository.missing_permissions)
    text = file_text_now(repository, path, trial.sha)
    if text is None:
        return "" if set(repository.missing_permissions) == missing_before else None
    return text if text and _function(test) in at_bad else None


def _read_others(bisection: Bisection, run: Run, others: Sequence[Job]) -> dict[str, JobReading]:
    """Those that failed come first, and then those with the likest names."""
    shown = bisection.target.shown_job
    ran = [job for job in others if job.ran and job.conclusion in ("success", *RED)]
    ran.sort(key=lambda job: (job.conclusion not in RED, -SequenceMatcher(a=job.name, b=shown).ratio(), job.name))
    chosen = ran[:MOST_OTHER_JOBS]
    return {job.name: reading.of_log(bisection, job) for job in chosen}


def _known(bisection: Bisection, trial: Trial, is_unwritten: bool) -> Known:
    spoke = list(bisection.trials.filter(verdict__in=(Verdict.GOOD, Verdict.BAD), position__lte=trial.position))
    return Known(
        is_unwritten=is_unwritten,
        ran_earlier=any(each.why.startswith((judging.PASSED, judging.FAILED)) for each in spoke),
        is_first=trial.position == 0,
        always_failed_elsewhere=any(
            each.position == 0 and absence_in(each.why) == Absence.FAILED_ELSEWHERE for each in spoke
        ),
    )
