"""Which channels, letters, issues and comments an event may give something to say."""

from collections.abc import Iterator

from dashboards.config import TIME_ZONE
from dashboards.events import (
    AlertsAdded,
    Announced,
    DigestWritten,
    TrainingJudged,
)
from dashboards.kinds import DELIVER, SEND_LETTER, ChannelKey, FindingKey, LetterKey, WeekKey
from dashboards.notify import digest, write_back
from dashboards.notify.config import CHANNELS, WRITE_BACK, channels
from dashboards.notify.models import Alert
from dashboards.triage.changes import pull_request_of
from ingest import events
from ingest.models import Repository, Run, Work
from ingest.work.keys import Everything, PullRequestKey
from ingest.work.types import Piece, Priority

RunEvent = events.JobsStored | events.RunFinished | events.JobRead


def week_without_digest(_event: events.Polled) -> Iterator[Piece[WeekKey]]:
    if week := digest.unwritten_week():
        yield Piece(WeekKey(week))


def letters(event: DigestWritten) -> Iterator[Piece[LetterKey]]:
    for letter_id in event.letter_ids:
        yield Piece(LetterKey(letter_id))


def channel_unless_backing_off(event: AlertsAdded) -> Iterator[Piece[ChannelKey]]:
    refused = Alert.objects.filter(channel=event.channel_id, sent_at=None).exclude(error="")
    if not refused.exists():
        yield Piece(ChannelKey(event.channel_id))


def channels_under_new_settings(event: events.SettingsChanged) -> Iterator[Piece[ChannelKey]]:
    """A channel may have been mended, or its quiet hours moved."""
    if CHANNELS.name in event.sections or TIME_ZONE.name in event.sections:
        yield from channels_with_waiting_alerts(event)


def everything_if_any_is_unsent(_event: object) -> Iterator[Piece[Everything]]:
    if Work.objects.filter(kind__in=(DELIVER.name, SEND_LETTER.name)).exists():
        yield Piece(Everything())


def channels_with_waiting_alerts(_event: object) -> Iterator[Piece[ChannelKey]]:
    for channel_id in channels():
        if Alert.objects.filter(channel=channel_id, sent_at=None).exists():
            yield Piece(ChannelKey(channel_id))


def outdated_issues(_event: Announced) -> Iterator[Piece[FindingKey]]:
    for issue in write_back.outdated_issues():
        yield Piece(FindingKey(issue.key), issue.schedule.repository_id)


def pull_request_of_run(event: RunEvent) -> Iterator[Piece[PullRequestKey]]:
    is_reread = isinstance(event, events.JobRead) and event.priority == Priority.REPARSE
    if not is_reread and WRITE_BACK.get():
        yield from _pull_request(event.run.repository_id, pull_request_of(event.run), event.run)


def comments_that_it_may_outdate(event: events.JobRead) -> Iterator[Piece[PullRequestKey]]:
    """The default branch may have been mended, or an error may prove to be widespread."""
    job = event.job
    if not (WRITE_BACK.get() and (event.run.on_default or event.has_cause)) or event.priority == Priority.REPARSE:
        return
    if job.repository.is_fresh(job.completed_at or job.created_at):
        for number in write_back.commented_and_red_in(event.run.workflow_id, job.repository_id):
            yield from _pull_request(job.repository_id, number, run=None)


def pull_request_of_file(event: events.LooseFileRead) -> Iterator[Piece[PullRequestKey]]:
    return _pull_request(event.repository_id, event.pull_request, event.run)


def pull_request_that_was_trained(event: TrainingJudged) -> Iterator[Piece[PullRequestKey]]:
    if WRITE_BACK.get() and write_back.has_training_to_tell(event.repository_id, event.number):
        yield from _pull_request(event.repository_id, event.number, run=None)


def _pull_request(repository_id: int, number: int | None, run: Run | None) -> Iterator[Piece[PullRequestKey]]:
    if not (number and WRITE_BACK.get()):
        return
    repository = Repository.objects.get(pk=repository_id)
    if write_back.writes_on_pull_requests(repository) and (run is None or repository.is_fresh(run.updated_at)):
        yield Piece(PullRequestKey(repository_id, number), repository_id)
