"""A signed JSON webhook, for any other system."""

import hashlib
import hmac
from dataclasses import asdict

from django.utils import timezone

from dashboards.notify.channels.http import encoded, post
from dashboards.notify.config import Channel
from dashboards.notify.message import Message
from ingest.config import secret


def send(channel: Channel, message: Message) -> None:
    alerts = [asdict(item) | {"url": item.url} for item in message.items]
    body = encoded({"title": message.title, "sent_at": timezone.now().isoformat(), "alerts": alerts})
    signature = hmac.new(secret(channel.secret_env or "").encode(), body, hashlib.sha256).hexdigest()
    post(channel, body, {"X-Ciwatch-Signature-256": f"sha256={signature}"})
