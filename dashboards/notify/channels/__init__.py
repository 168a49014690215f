"""One module for each channel, with `send(channel, message)`, which raises Undeliverable."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max

from dashboards.kit import words
from dashboards.notify.channels import email, lark, slack, webhook
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Message
from dashboards.notify.models import Alert

SENDERS: dict[str, Callable[[Channel, Message], None]] = {
    "slack": slack.send,
    "lark": lark.send,
    "email": email.send,
    "webhook": webhook.send,
}


@dataclass(frozen=True)
class ChannelHealth:
    name: str
    type: str
    waiting: int  # alerts
    error: str | None  # of the last try, if that failed
    last_sent: datetime | None

    @property
    def description(self) -> str:
        parts = [] if self.type == self.name else [self.type]
        if self.last_sent:
            parts.append(f"last sent {words.ago(self.last_sent)}")
        if self.waiting:
            parts.append(f"{self.waiting} waiting")
        return ", ".join(parts)


def health() -> list[ChannelHealth]:
    return [_health_of(channel) for channel in channels().values()]


def _health_of(channel: Channel) -> ChannelHealth:
    alerts = Alert.objects.filter(channel=channel.id)
    waiting = alerts.filter(sent_at=None)
    errors = waiting.exclude(error="").values_list("error", flat=True)

    return ChannelHealth(
        name=channel.id,
        type=channel.type,
        waiting=waiting.count(),
        error=errors.first(),
        last_sent=alerts.aggregate(at=Max("sent_at"))["at"],
    )
