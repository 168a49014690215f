"""Mail over SMTP, for alerts and the digest."""

import os
import smtplib
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend

from dashboards.notify.config import Channel
from dashboards.notify.message import Message, Undeliverable
from ingest.parsers.text import printable

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465, "smtps": 465}


def connection() -> EmailBackend:
    try:
        url = urlsplit(os.environ.get("EMAIL_URL", "").strip())
        port = url.port or _PORTS[url.scheme]
        security: dict[str, Any] = {"use_tls": url.scheme == "smtp+tls", "use_ssl": _PORTS[url.scheme] == 465}
    except (ValueError, KeyError):
        raise Undeliverable(
            "EMAIL_URL is missing or wrong; set it to smtp+tls://USER:PASSWORD@HOST:587.", permanent=True
        ) from None
    return EmailBackend(
        url.hostname, port, unquote(url.username or ""), unquote(url.password or ""), timeout=20, **security
    )


def explained(error: OSError) -> Undeliverable:
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return Undeliverable(
            "The mail server refused the login; check the user and password in EMAIL_URL.", permanent=True
        )
    code = getattr(error, "smtp_code", "")
    return Undeliverable(
        f"Mail could not be sent ({f'{type(error).__name__} {code}'.strip()}); check EMAIL_URL and EMAIL_FROM."
    )


def mail(to: Sequence[str], subject: str, text: str, html: str = "", headers: dict[str, str] | None = None) -> None:
    sender = os.environ.get("EMAIL_FROM") or "ciwatch@localhost"
    letter = EmailMultiAlternatives(
        printable(subject)[:200], text, sender, to, connection=connection(), headers=headers
    )
    if html:
        letter.attach_alternative(html, "text/html")
    try:
        letter.send()
    except OSError as error:
        raise explained(error) from None


def send(channel: Channel, message: Message) -> None:
    parts = [
        "\n".join(filter(None, (message.heading(item), item.repository, *message.lines(item), item.url)))
        for item in message.items
    ]
    mail(channel.to, f"[ciwatch] {message.title}", "\n\n".join(parts))
