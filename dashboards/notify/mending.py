"""What becomes of failed deliveries when their channel is mended or removed."""

from django.db import transaction

from dashboards.kinds import DELIVER, SEND_LETTER, ChannelKey, LetterKey
from dashboards.notify.config import channels, digest_recipients
from dashboards.notify.models import Alert, Letter
from ingest.models import Work
from ingest.work.keys import Everything
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Task


@transaction.atomic
def note_working(channel_id: str) -> None:
    """It has just taken a message, so its waiting alerts go now."""
    if Alert.objects.filter(channel=channel_id, sent_at=None).update(error=""):
        enqueue(DELIVER, Piece(ChannelKey(channel_id)))


@transaction.atomic
def forget_removed(_task: Task[Everything]) -> None:
    _forget_channels()
    _forget_readers()


def _forget_channels() -> None:
    """Their alerts are kept, so that none is lost if a variable was only left out of one start."""
    channel_ids = list(channels())
    keys = [str(ChannelKey(channel_id)) for channel_id in channel_ids]
    Work.objects.filter(kind=DELIVER.name).exclude(key__in=keys).delete()
    Alert.objects.filter(sent_at=None).exclude(channel__in=channel_ids).update(error="")


def _forget_readers() -> None:
    readers = {address.lower() for group in digest_recipients() for address in group.to}
    for letter in Letter.objects.filter(sent_at=None):
        if letter.address not in readers:
            Work.objects.filter(kind=SEND_LETTER.name, key=str(LetterKey(letter.pk))).delete()
