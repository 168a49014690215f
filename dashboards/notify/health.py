"""Whether a channel works, by the newest evidence: an alert, or a test message. Status, Settings and `doctor` ask."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboards.kinds import DELIVER, ChannelKey
from dashboards.kit import words
from dashboards.notify.channels import send_test_message
from dashboards.notify.config import Channel, channels
from dashboards.notify.mending import note_working
from dashboards.notify.models import Alert, ChannelTest
from ingest.errors import UserError, in_words
from ingest.models import Work
from ingest.variables import is_undecryptable, variable


@dataclass(frozen=True)
class ChannelHealth:
    name: str
    type: str
    waiting: int  # alerts
    error: str | None  # of the last try at an alert, if that failed
    last_sent: datetime | None
    next_try_at: datetime | None  # None if nothing waits, or it is due
    problem: str  # why it is failing: that error, a failed test, or a secret that is lost
    caveat: str  # why it may not work
    is_proven: bool  # it took the last thing that it was sent, at the address that it has now

    @property
    def description(self) -> str:
        parts = [] if self.type == self.name else [self.type]
        if self.last_sent:
            parts.append(f"last sent {words.ago(self.last_sent)}")
        if self.waiting:
            parts.append(f"{self.waiting} waiting")
            parts.append(f"next try by {words.moment(self.next_try_at)}" if self.next_try_at else "due now")
        return ", ".join(parts)


def health() -> list[ChannelHealth]:
    return [health_of(channel) for channel in channels().values()]


def is_any_failing() -> bool:
    """Every page asks, so it looks closely only where a test has failed."""
    by_id = channels()
    if any(map(_lost_secret, by_id.values())):
        return True
    if Alert.objects.filter(channel__in=list(by_id), sent_at=None).exclude(error="").exists():
        return True
    failed = ChannelTest.objects.filter(channel__in=list(by_id)).exclude(error="").values_list("channel", flat=True)
    return any(health_of(by_id[channel_id]).problem for channel_id in failed)


def health_of(channel: Channel) -> ChannelHealth:
    alerts = Alert.objects.filter(channel=channel.id)
    waiting = alerts.filter(sent_at=None)
    error = waiting.exclude(error="").values_list("error", flat=True).first()
    last_sent = alerts.aggregate(at=Max("sent_at"))["at"]
    later = Work.objects.filter(kind=DELIVER.name, key=str(ChannelKey(channel.id)), due_at__gt=timezone.now())

    test = ChannelTest.objects.filter(channel=channel.id, fingerprint=_fingerprint(channel)).first()
    if test and last_sent and last_sent > test.at:
        test = None
    failed_test = f"Its last test message failed. {test.error}" if test and test.error else ""
    unset = [name for name in _needed_variables(channel) if not variable(name)]

    return ChannelHealth(
        name=channel.id,
        type=channel.type,
        waiting=waiting.count(),
        error=error,
        last_sent=last_sent,
        next_try_at=later.values_list("due_at", flat=True).first(),
        problem=_lost_secret(channel) or error or failed_test,
        # A worker may have a variable that the pages' process lacks.
        caveat=f"{unset[0]} is not set where these pages are served." if unset else "",
        is_proven=not unset and (test.has_passed if test else bool(last_sent)),
    )


def send_test(channel: Channel) -> None:
    """Raises UserError if it fails. Either way, that is the channel's state until it is sent something else."""
    try:
        send_test_message(channel)
    except UserError as error:
        _note(channel, error=as_of_one_try(error))
        raise UserError(as_of_one_try(error)) from None
    note_passed(channel)


def note_passed(channel: Channel) -> None:
    _note(channel, has_passed=True)
    note_working(channel.id)


def note_untried(channel: Channel) -> None:
    """It has a new address, of which the alerts that went to the old one say nothing."""
    _note(channel)


def as_of_one_try(error: UserError) -> str:
    """The outbox retries an alert, and nothing retries a test."""
    return in_words(error).replace("this is being retried", "try again in a moment")


def _note(channel: Channel, has_passed: bool = False, error: str = "") -> None:
    outcome = {"fingerprint": _fingerprint(channel), "at": timezone.now(), "has_passed": has_passed, "error": error}
    ChannelTest.objects.update_or_create(channel=channel.id, defaults=outcome)


def _needed_variables(channel: Channel) -> list[str]:
    if channel.type == "email":
        return ["EMAIL_URL"]
    return list(filter(None, (channel.url_variable, channel.secret_env)))


def _lost_secret(channel: Channel) -> str:
    if not any(map(is_undecryptable, _needed_variables(channel))):
        return ""
    lost = "The mail server" if channel.type == "email" else "Its address or secret"
    return f"{lost} cannot be decrypted, since the secret key is another now; enter it again in Settings."


def _fingerprint(channel: Channel) -> str:
    """Of all that a test depends on. It is keyed, so that it gives no secret away."""
    implied = {"email": "EMAIL_FROM", "lark": "LARK_SECRET"}.get(channel.type, "")
    parts = (*map(variable, (*_needed_variables(channel), implied)), *channel.to, channel.keyword)
    return salted_hmac("ciwatch.channel-test", repr(parts), algorithm="sha256").hexdigest()
