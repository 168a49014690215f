"""Is this failure mine? The rules in their order. In doubt the label is `new`, and the reason says why."""

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label, doubt, new
from dashboards.triage.rules import default_branch, flakes, infrastructure, likeness, widespread
from dashboards.triage.terms import HUNG, Record
from ingest.parsers.stop_words import say_no_results
from ingest.parsers.types import Category

# A busy machine can bring these about as well as a change can.
_OFTEN_BY_CHANCE = frozenset({Category.NCCL, Category.NETWORK, Category.OOM, Category.TIMEOUT})


def assess(record: Record) -> Assessment:
    spell = default_branch.inherited_spell(record)
    found = [
        infrastructure.assess(record),
        flakes.assess(record, spell),
        default_branch.assess(record, spell) if spell else None,
        widespread.assess(record),
    ]
    answers = [assessment for assessment in found if assessment]
    excuses = [assessment for assessment in answers if assessment.label != Label.NEW]
    if excuses:
        return excuses[0]

    blame = min(answers, key=lambda assessment: not assessment.is_sure, default=None)
    blame = blame or default_branch.assess_in_another_test(record)
    blame = blame or (not spell and default_branch.assess_uninherited(record)) or _unknown_elsewhere(record)
    if suspicion := infrastructure.suspicion(record):
        return doubt(blame.reason + suspicion, blame.witness_id) if _may_be_the_machine(record) else blame
    return blame


def _may_be_the_machine(record: Record) -> bool:
    runner = record.fault.trial.runner
    here = [*record.repeats, *(sibling.trial for sibling in record.siblings)]
    return record.fault.category not in (Category.LINT, Category.BUILD) and all(
        trial.runner == runner for trial in here
    )


def _unknown_elsewhere(record: Record) -> Assessment:
    fault = record.fault
    if fault.no_log:
        return doubt(fault.no_log)
    failed_commits = {trial.run.sha for trial in record.own if trial.symptom}
    if any(trial.passed and trial.run.sha in failed_commits for trial in record.own):
        return doubt("It has failed and passed on one commit here, but is not known as a flake anywhere else.")
    if fault.symptom.signature_id == HUNG and len(record.repeats) == 1:
        return doubt("It may have hung, and is not known to do so elsewhere.")

    is_single = len(record.repeats) == 1 and not record.siblings
    if is_single and infrastructure.is_in_service_step(fault):
        return doubt("It is known nowhere else, but a step like this seldom fails for a change to the code.")

    if is_single and say_no_results([fault.symptom.text]):
        return doubt("It found nothing to upload. An earlier step may have failed without saying so.")

    assessment = _by_comparison(record)
    if is_single and (fault.category in _OFTEN_BY_CHANCE or not fault.is_certain):
        return assessment._replace(rerun_helps=None, is_sure=assessment.is_sure and fault.category != Category.NETWORK)
    if len(record.repeats) > 1:
        return assessment._replace(
            reason=f"{assessment.reason} It has failed {len(record.repeats)} times in a row here."
        )
    return assessment


def _by_comparison(record: Record) -> Assessment:
    if unlike := record.unlike_on_default:
        reason = "It fails on the default branch too, but with another error."
        return doubt(reason, unlike.job_id) if likeness.is_bare(record.fault) else new(reason, unlike.job_id)
    if record.is_flaky_otherwise and not record.is_known_flake:
        return new("The test is flaky, but has not flaked in this way.")
    if record.has_baseline:
        return new("This job does not fail like this on the default branch, and it is no known flake.")

    reason = "This job has not run on the default branch lately, so there is nothing there to compare it with."
    passing = {trial.run.pull_request for trial in record.passes} - {None}
    if passing:
        return new(f"{reason} It passed on {words.count(len(passing), 'other pull request')}.")
    return doubt(reason)._replace(rerun_helps=False)
