"""One module for each channel, with `send(channel, message)`, which raises Undeliverable."""

from collections.abc import Callable
from typing import Any

from django.db.models import Max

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


def health() -> list[dict[str, Any]]:
    rows = []
    for name, channel in channels().items():
        waiting = Alert.objects.filter(channel=name, sent_at=None)
        error = waiting.exclude(error="").values_list("error", flat=True).first()
        last = Alert.objects.filter(channel=name).aggregate(at=Max("sent_at"))["at"]
        rows.append({"name": name, "type": channel.type, "waiting": waiting.count(), "error": error, "last_sent": last})
    return rows
