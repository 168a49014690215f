"""One module for each channel, with `send(channel, message)`, which raises Undeliverable."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max
from django.utils import timezone

from dashboards.kinds import DELIVER, ChannelKey
from dashboards.kit import words
from dashboards.notify.channels import email, lark, slack, webhook
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Item, Message
from dashboards.notify.models import Alert
from dashboards.notify.wording import REACHED, Occasion
from ingest.models import Work

SENDERS: dict[str, Callable[[Channel, Message], None]] = {
    "slack": slack.send,
    "lark": lark.send,
    "email": email.send,
    "webhook": webhook.send,
}


def send_test_message(channel: Channel) -> None:
    item = Item(Occasion.TEST, REACHED.in_language(channel.language))
    SENDERS[channel.type](channel, Message([item], channel.language))


@dataclass(frozen=True)
class ChannelHealth:
    name: str
    type: str
    waiting: int  # alerts
    error: str | None  # of the last try, if that failed
    last_sent: datetime | None
    next_try_at: datetime | None  # None if nothing waits, or it is due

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
    return Alert.objects.filter(channel__in=list(channels()), sent_at=None).exclude(error="").exists()


def health_of(channel: Channel) -> ChannelHealth:
    alerts = Alert.objects.filter(channel=channel.id)
    waiting = alerts.filter(sent_at=None)
    errors = waiting.exclude(error="").values_list("error", flat=True)
    later = Work.objects.filter(kind=DELIVER.name, key=str(ChannelKey(channel.id)), due_at__gt=timezone.now())

    return ChannelHealth(
        name=channel.id,
        type=channel.type,
        waiting=waiting.count(),
        error=errors.first(),
        last_sent=alerts.aggregate(at=Max("sent_at"))["at"],
        next_try_at=later.values_list("due_at", flat=True).first(),
    )
