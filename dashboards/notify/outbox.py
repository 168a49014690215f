"""Delivery is at least once: an alert is marked as sent only after its channel has taken it.

Each channel is one piece of work, so two workers never both send, and a dead channel holds up no other.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboards.events import AlertsAdded
from dashboards.kinds import ChannelKey
from dashboards.notify.channels import SENDERS
from dashboards.notify.config import Channel, channels
from dashboards.notify.message import Item, Message, Undeliverable
from dashboards.notify.models import Alert
from dashboards.notify.wording import Occasion
from ingest.errors import NotYet, UserError
from ingest.work.types import Task
from ingest.work.wiring import emit

MOST_IN_A_MESSAGE = 500  # the rest go in the next
SPACING = timedelta(seconds=1)  # the services allow about a message a second

# After a few messages in quick succession, alerts are gathered for longer, so that a storm does not flood the channel.
BURST_MESSAGES = 3
BURST_WITHIN = timedelta(minutes=5)
BURST_SPACING = timedelta(minutes=2)

# The wait after a passing fault doubles with each try.
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 900
MAX_DOUBLINGS = 12  # enough to pass the longest
PERMANENT_RETRY_S = 600  # someone has to mend a setting first

# `sync` waits for a delivery only while it may go through soon.
QUICK_TRIES = 5
QUICK_RETRY_S = 60


class Outgoing(NamedTuple):
    item: Item
    finding_key: str = ""
    repository_id: int | None = None


def add_alerts(channel: Channel, outgoing: Iterable[Outgoing]) -> None:
    alerts = []
    for item, finding_key, repository_id in outgoing:
        alert = Alert(
            channel=channel.id,
            repository_id=repository_id,
            key=finding_key,
            event=item.event,
            item=item,
            created_at=timezone.now(),
        )
        alerts.append(alert)

    if alerts:
        Alert.objects.bulk_create(alerts)
        emit(AlertsAdded(channel.id))


def deliver(task: Task[ChannelKey]) -> None:
    name = task.key.channel_id
    channel = channels().get(name)
    if not channel:
        raise UserError(f"The channel {name} is not set up for this worker; give every worker the same settings.")

    while alerts := _next_alerts(channel):
        _wait_for_turn(channel)
        rows = Alert.objects.filter(pk__in=[alert.pk for alert in alerts])
        try:
            _send(channel, alerts)
        except UserError as error:
            rows.update(error=str(error))
            raise _backoff(task.waits, error) from None
        rows.update(sent_at=timezone.now(), error="")


def _next_alerts(channel: Channel) -> list[Alert]:
    """Those of the next message. The digest never shares one with other alerts."""
    waiting = Alert.objects.filter(channel=channel.id, sent_at=None)
    oldest = list(waiting.order_by("id")[:MOST_IN_A_MESSAGE])

    if oldest and oldest[0].event == Occasion.DIGEST:
        return [alert for alert in oldest if alert.event == Occasion.DIGEST]
    return [alert for alert in oldest if alert.event != Occasion.DIGEST]


def _send(channel: Channel, alerts: Sequence[Alert]) -> None:
    items = [replace(alert.item, id=alert.pk) for alert in alerts]
    send = SENDERS[channel.type]
    send(channel, Message(items, channel.language))


def _wait_for_turn(channel: Channel) -> None:
    now = timezone.now()
    if quiet_until := channel.quiet_until(now):
        raise NotYet(quiet_until - now)

    next_turn = _next_turn(channel, now)
    if next_turn > now:
        raise NotYet(next_turn - now, essential=True)


def _next_turn(channel: Channel, now: datetime) -> datetime:
    recent = Alert.objects.filter(channel=channel.id, sent_at__range=(now - BURST_WITHIN, now))
    # The alerts of one message share their time.
    message_times = {time for time in recent.values_list("sent_at", flat=True) if time}
    if not message_times:
        return now

    spacing = BURST_SPACING if len(message_times) >= BURST_MESSAGES else SPACING
    return max(message_times) + spacing


def _backoff(tries: int, error: UserError) -> NotYet:
    # Any other UserError is a mistake in the settings, such as a variable that is not set.
    if not isinstance(error, Undeliverable) or error.permanent:
        return NotYet(timedelta(seconds=PERMANENT_RETRY_S), essential=False)

    doubled_s = FIRST_RETRY_S * 2 ** min(tries, MAX_DOUBLINGS)
    wait_s = max(min(doubled_s, LONGEST_RETRY_S), error.retry_after or 0)
    is_quick = tries < QUICK_TRIES and wait_s <= QUICK_RETRY_S
    return NotYet(timedelta(seconds=wait_s), essential=is_quick)
