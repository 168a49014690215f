"""Mail over SMTP, for alerts and the digest."""

import logging
import smtplib
import ssl
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend
from django.core.mail.message import sanitize_address
from django.utils.encoding import force_bytes

from dashboards.notify.config import Channel
from dashboards.notify.message import Message, Undeliverable, tidy
from ingest.parsers.text import printable
from ingest.variables import is_undecryptable, variable

log = logging.getLogger(__name__)

TIMEOUT_S = 20  # some servers greet slowly on purpose
MAX_SUBJECT = 200  # more than a mail client shows
MAX_REASON = 120  # characters of a server's answer
SUBMISSION_PORT = 587
SSL_PORT = 465

_ENCODE = "percent-encode the user and password (%2F for /, %23 for #, %3F for ?, %5B for [, %5D for ], %25 for %)"
_UNENCRYPTED = "begin EMAIL_URL with smtp+plain:// to send everything unencrypted"


class _Scheme(NamedTuple):
    default_port: int
    use_tls: bool = False  # after STARTTLS
    use_ssl: bool = False  # from the first byte


_SCHEMES = {
    "smtp": _Scheme(25),  # unless its port says more
    "smtp+plain": _Scheme(25),
    "smtp+tls": _Scheme(SUBMISSION_PORT, use_tls=True),
    "smtp+ssl": _Scheme(SSL_PORT, use_ssl=True),
    "smtps": _Scheme(SSL_PORT, use_ssl=True),
}


_MALFORMED = (501, b"it is no email address")  # as smtplib gives a server's answer


class AddressRefused(Undeliverable):
    """The server answers, but does not take a letter for these addresses."""

    def __init__(self, answers: Mapping[str, tuple[int, bytes]], is_final: bool = False) -> None:
        named = []
        for address, (code, text) in answers.items():
            reason = " ".join(text.decode(errors="replace").split())
            named.append(f"{printable(address)} ({code} {tidy(reason, MAX_REASON)})")
        cure = "check the address, or EMAIL_URL and EMAIL_FROM if it refuses everyone"
        super().__init__(f"The mail server refused {', '.join(named)}; {cure}.")
        self.is_final = is_final


class _Opportunistic(smtplib.SMTP):
    """For a relay that takes no login. Many have no certificate or one of their own, and any is better than none."""

    def starttls(self, *_arguments: Any, **_options: Any) -> Any:
        self.ehlo_or_helo_if_needed()
        return super().starttls() if self.has_extn("starttls") else None


class _Relay(EmailBackend):
    connection_class = _Opportunistic


def _ends_early(url: SplitResult) -> bool:
    """Whether a character of the login was taken for the end of the host, so that the last @ comes after that."""
    is_in_parameter = "=" in url.query.partition("@")[0]
    return "@" in url.path + url.fragment or ("@" in url.query and not is_in_parameter)


def _url() -> SplitResult:
    if is_undecryptable("EMAIL_URL"):
        problem = "EMAIL_URL cannot be decrypted, since the secret key is another now; enter it again in Settings."
        raise Undeliverable(problem, permanent=True)

    text = variable("EMAIL_URL")
    scheme, _, rest = text.partition("://")
    if scheme.lower() not in _SCHEMES:
        cause = "EMAIL_URL is missing or wrong" if text else "EMAIL_URL is missing (in Settings, see Digest and mail)"
        problem = f"{cause}; set it to smtp+tls://USER:PASSWORD@HOST:587."
        raise Undeliverable(problem, permanent=True)

    try:
        url = urlsplit(text)
        is_readable = url.port != 0 and not _ends_early(url)
    except ValueError:
        is_readable = False
    if not is_readable:
        cure = f"check its host and port, and {_ENCODE}" if "@" in rest else "check its host and port"
        raise Undeliverable(f"EMAIL_URL cannot be read; {cure}.", permanent=True)
    return url


def connection() -> EmailBackend:
    url = _url()
    scheme = _SCHEMES[url.scheme]
    username = unquote(url.username or "")
    password = unquote(url.password or "")
    if not (username + password).isascii():
        problem = "The login in EMAIL_URL is not all ASCII, and cannot be sent; write any % in it as %25, or change it."
        raise Undeliverable(problem, permanent=True)

    implies_tls = url.scheme == "smtp" and url.port == SUBMISSION_PORT
    implies_ssl = url.scheme == "smtp" and url.port == SSL_PORT
    backend = _Relay if implies_tls and not password else EmailBackend
    return backend(
        host=url.hostname,
        port=url.port or scheme.default_port,
        username=username,
        password=password,
        use_tls=scheme.use_tls or implies_tls,
        use_ssl=scheme.use_ssl or implies_ssl,
        timeout=TIMEOUT_S,
    )


def _mistake_behind(error: OSError) -> str | None:
    """None unless it takes a change of the settings."""
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return "The mail server refused the login; check the user and password in EMAIL_URL, and write any % as %25."
    if isinstance(error, ssl.SSLCertVerificationError):
        cure = f"check the host's name, set SSL_CERT_FILE to its authority's certificate, or {_UNENCRYPTED}"
        return f"The mail server's certificate is not trusted ({error.verify_message}); {cure}."
    if isinstance(error, smtplib.SMTPNotSupportedError):
        if "STARTTLS" in str(error):
            return f"The mail server does not offer STARTTLS; check the port, or {_UNENCRYPTED}."
        return "The mail server takes no login on this connection; begin EMAIL_URL with smtp+tls://, or give no user."
    return None


def explained(error: OSError) -> Undeliverable:
    if mistake := _mistake_behind(error):
        return Undeliverable(mistake, permanent=True)

    cause = type(error).__name__
    if not isinstance(error, smtplib.SMTPException):
        return Undeliverable(f"The mail server cannot be reached ({cause}); check its host and port (EMAIL_URL).")
    if isinstance(error, smtplib.SMTPResponseException):
        cause += f" {error.smtp_code}"
    return Undeliverable(f"Mail could not be sent ({cause}); check EMAIL_URL and EMAIL_FROM.")


def check_server() -> None:
    """That it answers, and takes the login."""
    try:
        with connection():
            return
    except OSError as error:
        raise explained(error) from None


def _for_envelope(address: str) -> str | None:
    try:
        return sanitize_address(address, "utf-8")
    except ValueError:
        return None


def mail(
    to: Sequence[str], subject: str, text: str, html: str = "", headers: dict[str, str] | None = None
) -> AddressRefused | None:
    """Raises AddressRefused if it went to nobody. If some have it, it must not repeat, so that is only returned."""
    sender = _for_envelope(variable("EMAIL_FROM") or "ciwatch@localhost")
    if not sender:
        raise Undeliverable("EMAIL_FROM is no email address; set it to one such as ci@example.com.", permanent=True)

    refused: dict[str, tuple[int, bytes]] = {address: _MALFORMED for address in to if not _for_envelope(address)}
    recipients = list(filter(None, map(_for_envelope, to)))
    if not recipients:
        raise AddressRefused(refused, is_final=True)

    letter = EmailMultiAlternatives(printable(subject)[:MAX_SUBJECT], text, sender, recipients, headers=headers)
    if html:
        letter.attach_alternative(html, "text/html")

    content = letter.message().as_bytes(linesep="\r\n")  # type: ignore[call-arg]
    refused |= _hand_over(sender, recipients, content)
    return AddressRefused(refused) if refused else None


def _hand_over(sender: str, recipients: list[str], content: bytes) -> dict[str, tuple[int, bytes]]:
    """The answers for those who were refused, which Django's own sending would drop."""
    try:
        with closing(connection()) as backend:
            backend.open()
            return cast(smtplib.SMTP, backend.connection).sendmail(sender, recipients, content)
    except smtplib.SMTPRecipientsRefused as error:
        is_final = all(code >= 500 for code, _text in error.recipients.values())
        raise AddressRefused(error.recipients, is_final) from None
    except smtplib.SMTPDataError as error:  # some servers look at the address only once they have the letter
        if error.smtp_code < 500:
            raise explained(error) from None
        answer = (error.smtp_code, force_bytes(error.smtp_error))
        raise AddressRefused(dict.fromkeys(recipients, answer)) from None
    except OSError as error:
        raise explained(error) from None


def send(channel: Channel, message: Message, must_reach_all: bool = False) -> None:
    paragraphs = []
    for item in message.items:
        error = textwrap.indent(item.error, "    ")
        lines = [message.heading(item), message.origin(item), error, *message.lines(item), item.url]
        paragraphs.append("\n".join(filter(None, lines)))

    if refusal := mail(channel.to, f"[ciwatch] {message.title}", "\n\n".join(paragraphs)):
        if must_reach_all:
            raise refusal
        log.warning("%s", refusal)
