"""Whether unrelated pull requests have failed alike since one moment. A mistake that many make is still each one's."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label
from dashboards.triage.rules import likeness
from dashboards.triage.rules.flakes import is_paperwork
from dashboards.triage.terms import Record, Trial
from ingest.parsers.patterns import Pattern

MIN_AUTHORS = 3  # with this one's
LONGEST_GAP = timedelta(days=3)  # to a failure of another test or job, whose passes are not known
CHANCE = 0.01  # at most, that so many in a row would make the mistake at its usual rate
FAILURES_FOR_A_PASS = 4  # one change in so many may pass meanwhile: it has a warm cache, or is the cure

_NO_SECRET = Pattern(r"(?i)\b40[13]\b|\b(?:token|secret|credentials?|unauthori[sz]ed|not accessible|password)\b")


class Outbreak(NamedTuple):
    failures: list[Trial]  # oldest first, this one among them
    ended_by: Trial | None

    @property
    def pull_requests(self) -> list[int]:
        return list(dict.fromkeys(trial.run.pull_request for trial in self.failures if trial.run.pull_request))


def outbreak_of(record: Record) -> Outbreak | None:
    fault = record.fault
    if likeness.is_bare(fault) or is_paperwork(record):
        return None

    # In another test or job, only the very same words show one cause.
    kin = [trial for trial in record.sighted_in_kin if _is_same_elsewhere(record, trial)]
    trials = sorted([*record.sightings, *record.passes, *kin], key=lambda trial: trial.at)
    this = fault.trial
    before = _reach(this, [trial for trial in reversed(trials) if trial.at <= this.at])
    after = _reach(this, [trial for trial in trials if trial.at > this.at])
    others = [*reversed(before), *after]
    if likeness.compares_counts(fault):  # one cause would give them all the same
        others = [trial for trial in others if trial.symptom and trial.symptom.text == fault.symptom.text]

    if _count_authors(record, others) < MIN_AUTHORS or _came_from_here(record, others):
        return None
    if likeness.difference(fault, others) or _is_usual(record, others):
        return None

    failures = sorted([*record.repeats, *others], key=lambda trial: trial.at)
    ended_by = next((trial for trial in record.passes if trial.at > failures[-1].at), None)
    return Outbreak(failures, ended_by)


def _is_same_elsewhere(record: Record, trial: Trial) -> bool:
    fault = record.fault
    return not fault.is_generic and trial.symptom is not None and trial.symptom.text == fault.symptom.text


def _reach(start: Trial, outwards: Sequence[Trial]) -> list[Trial]:
    """The failures that follow on from it, in one direction."""
    failures: list[Trial] = []
    beyond_pass: list[Trial] = []  # they count once there are enough of them to outweigh it
    passing: set[str] = set()
    last = start
    for trial in outwards:
        if trial.passed:
            passing.add(trial.run.change)
            if trial.run.on_default or len(passing) > 1 + len(failures) // FAILURES_FOR_A_PASS:
                break
        elif trial.check == start.check or abs(trial.at - last.at) <= LONGEST_GAP:
            last = trial
            beyond_pass.append(trial)
            changes = {each.run.change for each in [start, *failures, *beyond_pass]}
            if len(changes) >= FAILURES_FOR_A_PASS * len(passing):
                failures += beyond_pass
                beyond_pass = []
    return failures


def _count_authors(record: Record, others: Sequence[Trial]) -> int:
    """One person's pull requests may be stacked on one mistake. Those of a bot, or of the only account, each count."""
    runs = [trial.run for trial in [record.fault.trial, *others] if trial.run.pull_request]
    actors = {trial.run.actor for trial in [*record.others, *others]} | {record.fault.trial.run.actor}
    people = {actor for actor in actors if actor and not actor.endswith("[bot]")} if len(actors) > 1 else set()
    by_change = {run.change: run.actor if run.actor in people else run.change for run in runs}
    return len(set(by_change.values()))


def _came_from_here(record: Record, others: Sequence[Trial]) -> bool:
    if others[0].at < record.repeats[0].at:
        return False
    landed_at = record.base.landed_at
    return bool(record.pass_since_it_began or (landed_at and landed_at <= others[0].run.created_at))


def _is_usual(record: Record, outbreak: Sequence[Trial]) -> bool:
    """Whether people make this mistake so often that it needs no common cause."""
    involved = {trial.run.change for trial in outbreak}
    mistaken = {trial.run.change for trial in record.sightings if not trial.run.on_default} - involved
    careful = {trial.run.change for trial in record.passes} - mistaken - involved
    if len(mistaken) < 2:  # one may be the change which then broke the rest
        return False
    rate = len(mistaken) / (len(mistaken) + len(careful) + 1)
    return rate ** len(involved) > CHANCE


def _assess_fork(record: Record) -> Assessment | None:
    """GitHub gives a fork's run no secrets, so a job that needs one fails for every fork and for nobody else."""
    this = record.fault.trial
    if not (this.run.is_from_fork and _NO_SECRET.search(record.fault.symptom.text) and record.sightings):
        return None
    if any(trial.run.is_from_fork and trial.at > record.sightings[0].at for trial in record.passes):
        return None
    if not all(trial.run.is_from_fork for trial in record.sightings) or likeness.difference(
        record.fault, record.sightings
    ):
        return None
    reason = "It has failed like this for other forks, and passed for none since. GitHub gives their runs no secrets."
    return Assessment(Label.WIDESPREAD, reason, rerun_helps=False, witness_id=record.sightings[-1].job_id)


def assess(record: Record) -> Assessment | None:
    outbreak = outbreak_of(record)
    if not outbreak:
        return _assess_fork(record)

    this = record.fault.trial
    others = [trial for trial in outbreak.failures if trial.run.change != this.run.change]
    numbers = [f"#{number}" for number in outbreak.pull_requests if number != this.run.pull_request]
    reason = f"{words.listing(numbers)} failed in the same way, from {words.moment(outbreak.failures[0].at)}"
    if outbreak.ended_by:
        reason += f" until another passed on {words.moment(outbreak.ended_by.at)}."
        return Assessment(Label.WIDESPREAD, reason, rerun_helps=None, witness_id=others[-1].job_id)
    return Assessment(Label.WIDESPREAD, f"{reason} on.", rerun_helps=False, witness_id=others[-1].job_id)
