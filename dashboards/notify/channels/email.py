"""Mail over SMTP, for alerts and the digest."""

import os
import smtplib
import textwrap
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend

from dashboards.notify.config import Channel
from dashboards.notify.message import Message, Undeliverable
from ingest.parsers.text import printable

TIMEOUT_S = 20  # some servers greet slowly on purpose
MAX_SUBJECT = 200  # more than a mail client shows


class _Scheme(NamedTuple):
    default_port: int
    use_tls: bool = False  # after STARTTLS
    use_ssl: bool = False  # from the first byte


_SCHEMES = {
    "smtp": _Scheme(25),
    "smtp+tls": _Scheme(587, use_tls=True),
    "smtp+ssl": _Scheme(465, use_ssl=True),
    "smtps": _Scheme(465, use_ssl=True),
}


def connection() -> EmailBackend:
    try:
        url = urlsplit(os.environ.get("EMAIL_URL", "").strip())
        scheme = _SCHEMES[url.scheme]
        port = url.port or scheme.default_port
    except (ValueError, KeyError):
        problem = "EMAIL_URL is missing or wrong; set it to smtp+tls://USER:PASSWORD@HOST:587."
        raise Undeliverable(problem, permanent=True) from None

    return EmailBackend(
        host=url.hostname,
        port=port,
        username=unquote(url.username or ""),
        password=unquote(url.password or ""),
        use_tls=scheme.use_tls,
        use_ssl=scheme.use_ssl,
        timeout=TIMEOUT_S,
    )


def explained(error: OSError) -> Undeliverable:
    if isinstance(error, smtplib.SMTPAuthenticationError):
        problem = "The mail server refused the login; check the user and password in EMAIL_URL."
        return Undeliverable(problem, permanent=True)

    cause = type(error).__name__
    if isinstance(error, smtplib.SMTPResponseException):
        cause += f" {error.smtp_code}"
    return Undeliverable(f"Mail could not be sent ({cause}); check EMAIL_URL and EMAIL_FROM.")


def mail(to: Sequence[str], subject: str, text: str, html: str = "", headers: dict[str, str] | None = None) -> None:
    letter = EmailMultiAlternatives(
        subject=printable(subject)[:MAX_SUBJECT],
        body=text,
        from_email=os.environ.get("EMAIL_FROM") or "ciwatch@localhost",
        to=to,
        connection=connection(),
        headers=headers,
    )
    if html:
        letter.attach_alternative(html, "text/html")

    try:
        letter.send()
    except OSError as error:
        raise explained(error) from None


def send(channel: Channel, message: Message) -> None:
    paragraphs = []
    for item in message.items:
        error = textwrap.indent(item.error, "    ")
        lines = [message.heading(item), message.origin(item), error, *message.lines(item), item.url]
        paragraphs.append("\n".join(filter(None, lines)))

    mail(channel.to, f"[ciwatch] {message.title}", "\n\n".join(paragraphs))
