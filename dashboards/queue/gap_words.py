"""What each gap in the waste figures means, and what would close it."""

from typing import NamedTuple

from dashboards.queue.models import Gap
from dashboards.queue.waste_shapes import Unknown


class _Words(NamedTuple):
    title: str
    effect: str
    cure: str = ""
    cure_without_logs: str = ""  # where a repository's logs are not pulled at all


_PULL_LOGS = "Pull their logs with `ciwatch sync --logs failed`."

WORDS: dict[str, _Words] = {
    Gap.UNREAD: _Words(
        title="Failed jobs whose logs were not read",
        effect="Any of them may be a hang or an infrastructure failure, which would add to the total.",
        cure="Their logs are owed. The Status page shows how far they have come.",
        cure_without_logs=_PULL_LOGS,
    ),
    Gap.LOST_LOG: _Words(
        title="Failed jobs whose logs GitHub does not have",
        effect="Any of them may be a hang or an infrastructure failure, which would add to the total.",
        cure="A log that has expired, or was never sent, cannot be had.",
    ),
    Gap.UNREAD_RERUN: _Words(
        title="Failures that passed on a re-run, and whose logs were not read",
        effect="They count as flaky, though any may be a hang or an infrastructure failure.",
        cure="They are told apart when their logs are read, if GitHub still has them.",
        cure_without_logs=_PULL_LOGS,
    ),
    Gap.UNTOLD_STOP: _Words(
        title="Cancelled jobs with no annotation to say why",
        effect="They count as superseded, but one may have hung if its time limit could not be read.",
        cure="Annotations come with the logs, if the token can read Checks.",
        cure_without_logs="Pull their annotations with `ciwatch sync --logs failed`.",
    ),
    Gap.NO_STEPS: _Words(
        title="Jobs for which GitHub gave no steps",
        effect="How much of their time was set-up is not known.",
    ),
    Gap.UNRECORDED: _Words(
        title="Jobs of days that an earlier release added up",
        effect="It did not note which logs and steps it lacked.",
        cure="A sync adds those days up again, unless their jobs were pruned.",
    ),
}


def unknown(gap: Gap, jobs: int, runner_s: float, logs_are_off: bool) -> Unknown:
    words = WORDS[gap]
    cure = words.cure_without_logs if logs_are_off and words.cure_without_logs else words.cure
    return Unknown(gap=gap.value, title=words.title, jobs=jobs, runner_s=runner_s, effect=words.effect, cure=cure)
