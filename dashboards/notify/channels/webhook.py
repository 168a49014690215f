"""A signed JSON webhook, for any other system."""

import hashlib
import hmac
from dataclasses import asdict

from django.utils import timezone

from dashboards.notify.channels.http import JsonObject, encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Message
from ingest.variables import secret


def send(channel: Channel, message: Message) -> None:
    body = encoded(payload(message))

    key = secret(channel.secret_env or "")
    signature = hmac.new(key.encode(), body, hashlib.sha256).hexdigest()
    post(channel, body, {"X-Ciwatch-Signature-256": f"sha256={signature}"})


def payload(message: Message) -> JsonObject:
    alerts = [{**asdict(item), "url": item.url} for item in message.items]
    return {
        "title": message.title,
        "sent_at": timezone.now().isoformat(),
        "alerts": alerts,
    }
