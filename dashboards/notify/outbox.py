"""Delivery is at least once: an alert is marked as sent only after its channel has taken it.

Each channel is one piece of work, so two workers never both send, and a dead channel holds up no other.
"""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from dashboards.events import AlertsAdded
from dashboards.kinds import ChannelKey
from dashboards.notify.channels import SENDERS
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Event, Item, Message
from dashboards.notify.models import Alert
from ingest.errors import NotYet, UserError
from ingest.work.types import Task
from ingest.work.wiring import emit

SPACING = timedelta(seconds=1)  # the services allow about a message a second
BURST, BURST_SPACING = timedelta(minutes=5), timedelta(minutes=2)
BURST_MESSAGES = 3
QUICK_TRIES = 5  # for which `sync` waits
MOST_IN_A_MESSAGE = 500


def enqueue(channel: Channel, items: Iterable[tuple[Item, str, int | None]]) -> None:
    """Each item comes with its finding's key and its repository."""
    rows = [
        Alert(
            channel=channel.id,
            repository_id=repository_id,
            key=key,
            event=item.event,
            item=asdict(item),
            created_at=timezone.now(),
        )
        for item, key, repository_id in items
    ]
    if rows:
        Alert.objects.bulk_create(rows)
        emit(AlertsAdded(channel.id))


def backoff(tries: int, error: UserError) -> NotYet:
    permanent, asked = getattr(error, "permanent", True), getattr(error, "retry_after", None) or 0
    seconds = max(asked, 600 if permanent else min(900, 2 ** min(tries, 12) / 2))
    return NotYet(timedelta(seconds=seconds), essential=not permanent and tries < QUICK_TRIES and seconds <= 60)


def _wait_for_turn(channel: Channel) -> None:
    now = timezone.now()
    if until := channel.quiet_until(now):
        raise NotYet(until - now)
    recent = Alert.objects.filter(channel=channel.id, sent_at__gte=now - BURST, sent_at__lte=now).values_list(
        "sent_at", flat=True
    )
    times = sorted(time for time in set(recent) if time)
    if times and (wait := times[-1] + (BURST_SPACING if len(times) >= BURST_MESSAGES else SPACING) - now) > timedelta():
        raise NotYet(wait, essential=True)


def deliver(task: Task[ChannelKey]) -> None:
    channel, waiting = (
        channels().get(task.key.channel_id),
        Alert.objects.filter(channel=task.key.channel_id, sent_at=None),
    )
    if not channel:
        raise UserError(
            f"The channel {task.key.channel_id} is not set up for this worker; give every worker the same settings."
        )
    while alerts := list(waiting.order_by("id")[:MOST_IN_A_MESSAGE]):
        _wait_for_turn(channel)
        alerts = [each for each in alerts if (each.event == Event.DIGEST) == (alerts[0].event == Event.DIGEST)]
        rows = Alert.objects.filter(pk__in=[alert.pk for alert in alerts])
        try:
            SENDERS[channel.type](
                channel, Message([Item(**each.item | {"id": each.pk}) for each in alerts], channel.language)
            )
        except UserError as error:
            rows.update(error=str(error))
            raise backoff(task.waits, error) from None
        rows.update(sent_at=timezone.now(), error="")
