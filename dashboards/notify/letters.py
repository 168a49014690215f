"""Mailing a digest to one reader. Each letter is a piece of work of its own, so that none holds up another."""

import logging
from datetime import timedelta

from django.utils import timezone

from dashboards.kinds import LetterKey
from dashboards.notify import subscriptions
from dashboards.notify.channels.email import AddressRefused, mail
from dashboards.notify.config import digest_recipients
from dashboards.notify.message import Undeliverable
from dashboards.notify.models import Letter
from ingest.errors import NotYet, Unavailable
from ingest.models.base import content_id
from ingest.work.types import Task

log = logging.getLogger(__name__)

RETRIES = 4  # after which the mail server's error is shown, and not waited out
# For an address that is refused for now, as when its mailbox is full.
REFUSED_RETRY = timedelta(hours=1)
REFUSED_FOR_AT_MOST = timedelta(days=3)


def send_letter(task: Task[LetterKey]) -> None:
    letter = Letter.objects.select_related("digest").filter(pk=task.key.letter_id, sent_at=None).first()
    if not letter:
        return
    if subscriptions.is_stopped(letter.address):
        letter.delete()
        return

    try:
        _mail(letter)
    except Undeliverable as error:
        if isinstance(error, AddressRefused) and _concerns_no_other_reader(letter):
            _leave_unsent(letter, error)
            return
        if error.permanent or task.tries >= RETRIES:
            raise
        raise Unavailable(str(error)) from None
    Letter.objects.filter(pk=letter.pk).update(sent_at=timezone.now())


def _concerns_no_other_reader(letter: Letter) -> bool:
    """A server that will not relay, or wants a login, refuses every address. Then the letters wait for the cure."""
    took_another = Letter.objects.filter(sent_at__gte=letter.digest.created_at).exists()
    listed = {address.lower() for group in digest_recipients() for address in group.to}
    return took_another or letter.address not in listed


def _leave_unsent(letter: Letter, refusal: AddressRefused) -> None:
    """The page of digests names its reader."""
    if refusal.is_final or timezone.now() - letter.digest.created_at > REFUSED_FOR_AT_MOST:
        log.warning("%s This digest is not tried again.", refusal)
        return
    log.warning("%s This digest is tried again in an hour.", refusal)
    raise NotYet(REFUSED_RETRY)


def _mail(letter: Letter) -> None:
    digest = letter.digest
    url = subscriptions.unsubscribe_url(letter.address)
    mail(
        to=[letter.address],
        subject=digest.subject,
        text=digest.text.replace(subscriptions.UNSUBSCRIBE_PLACEHOLDER, url),
        html=digest.html.replace(subscriptions.UNSUBSCRIBE_PLACEHOLDER, url),
        headers={
            "List-Unsubscribe": f"<{url}>",
            "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
            # The same id on a repeat lets a mailbox drop the duplicate.
            "Message-ID": f"<{content_id(digest.key, letter.address)}@ciwatch>",
        },
    )
