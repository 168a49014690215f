"""Whether a fault is a known flake of its test or job. Only other changes can make it known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label, doubt
from dashboards.triage.rules import likeness
from dashboards.triage.rules.default_branch import Spell, standings
from dashboards.triage.terms import Record, TestCheck, Trial, is_same_test
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Category

UNLIKELY = 0.05  # a run of failures that a flake would give less often than this is no longer put down to it
SPELLS_OF_A_HABIT = 3  # where nobody runs it again; one or two may be breaks that were mended
PASSES_OF_A_SOUND_VARIANT = 20
MAX_MODELS = 5  # of the flakes that passed when run again, with which each of the others is compared

# These seldom come by chance, so one pass on a re-run may have followed a repair elsewhere.
_DELIBERATE = frozenset({Category.LINT, Category.BUILD, Category.DEPENDENCY})
# And unrelated authors seldom bring these about, in one place, time and again.
_SELDOM_A_MISTAKE = frozenset({Category.TIMEOUT, Category.NCCL, Category.CRASH, Category.NETWORK})
# A check of the pull request itself passes on a re-run once its author has seen to it.
_PAPERWORK = Pattern(
    r"(?i)\b(?:(?:pr|pull request)(?:'s)? (?:title|description|body|must|needs|is|has)|labels?|changelog|release notes?"
    r"|sign(?:ed)?-?off|dco|cla|approvals?|approved|milestone)\b"
)


def is_paperwork(record: Record) -> bool:
    fault = record.fault
    return not (fault.test or record.has_baseline) and bool(_PAPERWORK.search(f"{fault.job} {fault.symptom.text}"))


def assess(record: Record, inherited: Spell | None) -> Assessment | None:
    fault = record.fault
    flakes = _flakes_of_test(record, inherited)
    if not flakes and (fault.is_nested or not fault.test):
        flakes = _flakes_of_job(record)
    if not flakes and _wanders(record):
        record = replace(record, others=record.of_job)
        flakes = _healed(record)
    if not flakes:
        return None

    proven = [trial for trial in flakes if trial.was_retried] + _healed(record)
    flakes = _like_the_proven(record, flakes, proven)
    rate = _rate(record, apart_from=inherited.failures if inherited else ())
    if inherited and len(inherited.failures) > 1 and rate ** len(inherited.failures) < UNLIKELY:
        return None  # the default branch was broken, and not unlucky

    witness_id = flakes[-1].job_id
    known = f"The {'test' if isinstance(flakes[-1].check, TestCheck) else 'job'} is flaky"
    if likeness.is_bare(fault):
        return doubt(f"{known}, but this error says too little to call it that flake.", witness_id)
    if difference := likeness.difference(fault, flakes):
        return doubt(f"{known}, but {difference.how}.", witness_id)

    failures = _failures_here(record, flakes)
    if failures > 1 and rate**failures < UNLIKELY:
        reason = (
            f"{known}, but here it failed {failures} times in a row, and elsewhere in {words.percent(rate)} of runs."
        )
        return doubt(reason, witness_id)._replace(rerun_helps=False if failures > 2 else None)

    how = "hangs" if fault.category == Category.TIMEOUT else "fails"
    reason = f"It {how} like this at random: {words.count(len(flakes), 'time')} elsewhere in a month"
    if mended := sum(trial in proven for trial in flakes):
        reason += f", of which {mended:,} passed when run again"
    return Assessment(Label.FLAKY, f"{reason}.", rerun_helps=True, witness_id=witness_id)


def _like_the_proven(record: Record, flakes: list[Trial], proven: Sequence[Trial]) -> list[Trial]:
    """Another change's real break, in the flake's words and with other numbers, is not one of its flakes."""
    if not (proven and record.fault.test):
        return flakes
    models = list({trial.symptom.text: trial for trial in proven if trial.symptom}.values())[-MAX_MODELS:]

    def is_alike(trial: Trial) -> bool:
        if trial.run.on_default or trial in proven or not trial.symptom:
            return True
        return not likeness.difference(replace(record.fault, symptom=trial.symptom), models)

    return list(filter(is_alike, flakes)) or flakes


def trials_show_flake(record: Record) -> bool:
    """Whether the record alone shows its test to flake with this error, for when nothing else may be asked."""
    if not record.fault.test:
        return False
    if _healed(record) or any(trial.was_retried for trial in record.sightings):
        return True
    return _times_it_came(record) >= SPELLS_OF_A_HABIT and any(trial.run.on_default for trial in record.sightings)


def _flakes_of_test(record: Record, inherited: Spell | None) -> list[Trial]:
    if not record.is_known_flake:
        return []
    if not record.sightings and len(record.passes) < PASSES_OF_A_SOUND_VARIANT:
        return [trial for trial in record.sighted_in_kin if is_same_test(trial.check, record.fault.trial.check)]

    # This change's own failures may be what made the test count as flaky.
    times_seen = _times_it_came(record, apart_from=inherited.failures if inherited else ())
    return record.sightings if _healed(record) or times_seen >= SPELLS_OF_A_HABIT else []


def _wanders(record: Record) -> bool:
    """Whether the error strikes now this test and now that, and is gone on a re-run. A new test is no victim."""
    if not (record.fault.test and record.passes):
        return False
    own_jobs = {trial.job_id for trial in record.sightings}
    healed = _healed(replace(record, others=record.of_job))
    return len({trial.run.sha for trial in healed if trial.job_id not in own_jobs}) >= 2


def _times_it_came(record: Record, apart_from: Sequence[Trial] = ()) -> int:
    """Elsewhere. Failures with no pass between them count once."""
    stretches = groupby(record.others, key=lambda trial: trial.symptom is not None)
    return sum(failed and not any(trial in apart_from for trial in trials) for failed, trials in stretches)


def _healed(record: Record) -> list[Trial]:
    """The failures elsewhere whose commit also passed.

    A release breaks a commit that passed yesterday too, so the default branch's count only once a pass has followed.
    """
    passes = defaultdict(list)
    for trial in record.passes:
        passes[trial.run.sha].append(trial)
    passed_too = [trial for trial in record.sightings if not all(map(trial.is_sibling_of, passes[trial.run.sha]))]
    return [
        trial for trial in passed_too if not trial.run.on_default or any(one.at > trial.at for one in record.passes)
    ]


def _flakes_of_job(record: Record) -> list[Trial]:
    fault = record.fault
    if is_paperwork(record):
        return []

    healed = _healed(record)
    needed = 2 if fault.is_generic or fault.category in _DELIBERATE else 1
    if len({trial.run.sha for trial in healed}) >= needed:
        return healed
    if fault.category in _DELIBERATE:
        return []
    if fault.category in _SELDOM_A_MISTAKE and _times_it_came(record) >= SPELLS_OF_A_HABIT:
        return record.sightings

    spells = [spell for standing in standings(record) for spell in standing.spells if spell.mended_by]
    passing = [trial for spell in spells for trial in spell.failures if trial.check == fault.trial.check]
    return passing if passing and len(spells) + len(healed) >= SPELLS_OF_A_HABIT else []


def _rate(record: Record, apart_from: Sequence[Trial]) -> float:
    """Since passes are known, and with one more pass so that a short history does not overstate it."""
    since = record.passes[0].run.created_at if record.passes else record.base.at
    failures = sum(trial.run.created_at >= since and trial not in apart_from for trial in record.sightings)
    return max(failures, 1) / (failures + len(record.passes) + 2)


def _failures_here(record: Record, flakes: Sequence[Trial]) -> int:
    fault = record.fault
    in_other_jobs = sum(sibling.test == fault.test for sibling in record.siblings)
    # Tries within one job often fail together, so they count only for a flake that a retry has always cured.
    retries = fault.retries if all(trial.was_retried for trial in flakes) else 0
    return len(record.repeats) + in_other_jobs + retries
