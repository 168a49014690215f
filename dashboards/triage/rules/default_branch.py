"""Whether a fault was inherited from the default branch, and whether that still has it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label, doubt, new
from dashboards.triage.rules import likeness
from dashboards.triage.terms import Check, Record, Result, Trial, last_of_each_run

PASSES_THAT_OUTDATE = 2  # of other changes; a default branch that is tested only at night may be mended by noon
STEADY_FAILURES = 2  # in a row, to match a test that fails without a word


class Spell(NamedTuple):
    """Failures of the default branch with no pass between them."""

    failures: list[Trial]
    mended_by: Trial | None

    @property
    def began(self) -> datetime:
        return self.failures[0].run.created_at

    def covers(self, moment: datetime) -> bool:
        return self.began <= moment and not (self.mended_by and self.mended_by.run.created_at <= moment)


class Standing(NamedTuple):
    """Of one check on the default branch."""

    trials: list[Trial]
    spells: list[Spell]


def standings(record: Record) -> list[Standing]:
    """Its own check's, if that runs on the default branch. Or else those of other checks that had its error."""
    own = [trial for trial in record.others if trial.run.on_default]
    if any(trial.result is not Result.ABSENT for trial in own):
        return [_standing(own)]

    by_check: dict[Check, list[Trial]] = defaultdict(list)
    for trial in record.kin_on_default:
        by_check[trial.check].append(trial)
    return [_standing(trials) for trials in by_check.values()]


def _standing(every_trial: Sequence[Trial]) -> Standing:
    trials = _without_idle_absences(last_of_each_run(every_trial))
    spells = []
    failures: list[Trial] = []
    for trial in trials:
        if trial.symptom:
            failures.append(trial)
        elif failures:
            spells.append(Spell(failures, mended_by=trial))
            failures = []
    if failures:
        spells.append(Spell(failures, mended_by=None))
    return Standing(trials, spells)


def _without_idle_absences(trials: list[Trial]) -> list[Trial]:
    """Skipping or removing a test mends the branch. But where tests are picked by the diff, absence means nothing."""
    present = [trial for trial in trials if trial.result is not Result.ABSENT]
    between = trials[trials.index(present[0]) : trials.index(present[-1]) + 1] if present else []
    return trials if len(between) == len(present) else present


def inherited_spell(record: Record) -> Spell | None:
    """One that has not been mended comes first."""
    found = [spell for standing in standings(record) if (spell := _inherited(record, standing))]
    return min(found, key=lambda spell: spell.mended_by is not None, default=None)


def _inherited(record: Record, standing: Standing) -> Spell | None:
    base = record.base
    for spell in standing.spells:
        if spell.covers(base.at):
            return None if _is_outdated(record, spell) else spell

    for spell in standing.spells:
        if spell.began > base.at and _was_under_way(record, standing, spell):
            return spell

    # A branch that is tested as it stands keeps a break until it is updated.
    if not base.is_merged_with_default:
        for spell in standing.spells:
            if spell.covers(base.branched_by) or spell.covers(record.repeats[0].run.created_at):
                return spell
    return None


def _is_outdated(record: Record, spell: Spell) -> bool:
    last_seen = max(trial.run.created_at for trial in [*spell.failures, *record.sightings])
    since = [trial for trial in record.passes if last_seen < trial.run.created_at < record.base.at]
    return len({trial.run.change for trial in since}) >= PASSES_THAT_OUTDATE


def _was_under_way(record: Record, standing: Standing, spell: Spell) -> bool:
    """The default branch showed it only later, but had no chance to show it sooner."""
    landed_at = record.base.landed_at
    if (landed_at and landed_at <= spell.began) or record.pass_since_it_began:
        return False
    began_here = record.repeats[0].at
    return not any(trial.passed and began_here < trial.run.created_at < spell.began for trial in standing.trials)


def assess(record: Record, spell: Spell) -> Assessment:
    fault = record.fault
    witness = spell.failures[-1]
    is_steady_test = bool(fault.test) and len(spell.failures) >= STEADY_FAILURES
    if likeness.is_bare(fault) and not (is_steady_test and witness.check == fault.trial.check):
        return doubt("The default branch failed too, but neither says enough to call it the same.", witness.job_id)
    if difference := likeness.difference(fault, spell.failures):
        reason = f"The default branch failed in a like way, but {difference.how}."
        if difference.is_sure:
            return new(reason, witness.job_id)._replace(complaint=difference.complaint)
        return doubt(reason, witness.job_id)

    other_base = record.base.other_branch
    if other_base and not any(trial.run.branch == other_base for trial in record.sightings):
        return doubt(f"The default branch has failed like this, but this goes into {other_base}.", witness.job_id)

    where = "the default branch" if witness.check == fault.trial.check else "another job of the default branch"
    if unmended := _unmended(record, spell):
        reason = f"It has failed like this on {where} since {words.moment(unmended.failures[0].at)}."
        return Assessment(Label.DEFAULT, reason, rerun_helps=False, witness_id=unmended.failures[-1].job_id)
    return _as_fixed(spell, where)


def _unmended(record: Record, inherited: Spell) -> Spell | None:
    """It may also have come back."""
    if not inherited.mended_by:
        return inherited
    for standing in standings(record):
        if inherited in standing.spells and not standing.spells[-1].mended_by:
            return standing.spells[-1]
    return None


def _as_fixed(spell: Spell, where: str) -> Assessment:
    assert spell.mended_by
    last = spell.failures[-1]
    reason = f"It failed like this on {where} until {words.moment(spell.mended_by.at)}."
    if spell.mended_by.run.sha == last.run.sha:
        reason += " No commit mended it, so the cause lay outside the code."
        return Assessment(Label.FIXED, reason, rerun_helps=True, witness_id=last.job_id)
    reason += f" It was gone by {spell.mended_by.run.sha[:7]}, which this run does not hold."
    return Assessment(Label.FIXED, reason, rerun_helps=False, witness_id=last.job_id)


def _how_it_began(record: Record) -> str:
    """For a failure of the default branch itself."""
    this = record.fault.trial
    on_this_commit = [trial for trial in (*record.own, *record.others) if trial.run.sha == this.run.sha]
    if passed_at := [trial.at for trial in on_this_commit if trial.passed and trial.at < this.at]:
        return f"It passed on this same commit on {words.moment(max(passed_at))}, so no commit came with the failure."
    return "It began with this commit, or with one since the run before."


def assess_in_another_test(record: Record) -> Assessment | None:
    """Where tests share state or run in a random order, one break strikes another test each time."""
    fault = record.fault
    if not fault.test or fault.is_generic or record.base.other_branch:
        return None

    on_default = [trial for trial in record.of_job if trial.run.on_default and trial.run.created_at <= record.base.at]
    last = last_of_each_run(on_default)[-1] if on_default else None
    if not (last and last.symptom and last.symptom.text == fault.symptom.text):
        return None
    if any(trial.job_id == last.job_id for trial in record.sightings):
        return None
    return doubt(
        "This job had the same error in its last run on the default branch, but not in this test.", last.job_id
    )


def assess_uninherited(record: Record) -> Assessment | None:
    """For an error that the default branch has had too, at a time that does not explain this one."""
    if record.base.other_branch:
        return None

    spells = [spell for standing in standings(record) for spell in standing.spells]
    later = [spell for spell in spells if spell.began > record.base.at]
    if later and record.fault.trial.run.on_default:
        return new(_how_it_began(record), later[0].failures[0].job_id)
    if later:
        first = later[0].failures[0]
        reason = f"It failed here first. The default branch followed on {words.moment(first.at)}"
        return new(f"{reason}, perhaps by taking this change in.", first.job_id)

    if not spells:
        return None
    last = spells[-1]
    witness_id = last.failures[-1].job_id
    if not last.mended_by:
        reason = f"The default branch failed like this when it last ran, on {words.moment(last.failures[-1].at)}"
        return doubt(f"{reason}, but other pull requests have passed since.", witness_id)

    reason = f"The default branch had this error until {words.moment(last.mended_by.at)}"
    if record.fault.trial.run.on_default:
        return new(f"{reason}, and has it again.", witness_id)
    if record.base.is_merged_with_default:
        return new(f"{reason}, but this run already holds what mended it.", witness_id)
    return doubt(f"{reason}. If this branch is older than that, update it.", witness_id)
