"""What a bisection waits for between two runs."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from dashboards.bisection.models import UNDER_WAY, Bisection, Phase, State
from dashboards.kit import words
from dashboards.queue.listed import has_labels_for, runners_of
from dashboards.queue.now import pools_now
from dashboards.queue.pools import name_of
from ingest.errors import NotYet
from ingest.github.listing import POLL_EVERY, enqueue_poll
from ingest.models import Repository

SHORTEST_PAUSE = timedelta(seconds=1)
LONGEST_PAUSE = timedelta(minutes=2)
PAUSE_SHARE = 0.1  # of the time waited so far
TURN_PAUSE = timedelta(seconds=5)
IDLE_PAUSE = timedelta(seconds=15)


class Wait(NotYet):
    """`sync` does not wait with it."""

    def __init__(self, reason: str, delay: timedelta) -> None:
        super().__init__(delay)
        self.reason = reason


def pause_after(waited: timedelta) -> timedelta:
    return min(max(waited * PAUSE_SHARE, SHORTEST_PAUSE), LONGEST_PAUSE)


def wait_for_turn(bisection: Bisection) -> None:
    """The one that was started first goes first, so two can never wait for each other."""
    is_earlier = Q(queued_at__lt=bisection.queued_at) | Q(queued_at=bisection.queued_at, pk__lt=bisection.pk)
    has_run_going = Q(trials__phase__in=(Phase.SENT, Phase.FOLLOWED))
    ahead = Bisection.objects.filter(Q(state=State.GOING) | (is_earlier & Q(state__in=UNDER_WAY)) | has_run_going)
    pools = set(map(name_of, bisection.usage.pools))
    for other in ahead.exclude(pk=bisection.pk).distinct():
        if other.repository_id == bisection.repository_id:
            raise Wait(f"It waits for bisection {other.pk}, in the same repository.", TURN_PAUSE)
        if pools & set(map(name_of, other.usage.pools)):
            raise Wait("It waits for another bisection that uses the same pool.", TURN_PAUSE)


def wait_for_idle_pools(bisection: Bisection) -> None:
    """A pool is idle if no job waits in it, and a runner is free. Where runners are not listed, if none is busy."""
    repository = bisection.repository
    if not repository.listed_until or timezone.now() - repository.listed_until > 2 * POLL_EVERY:
        enqueue_poll(repository.pk)
        raise Wait("It waits to hear from GitHub whether the pool is idle.", IDLE_PAUSE)

    raw_names = bisection.usage.pools
    busy = []
    for pool in pools_now(Repository.objects.filter(paused=False).in_bulk()):
        own = [name for name in raw_names if name_of(name) == pool.pool]
        has_free_runner = any(each.state == "online" and has_labels_for(each, own) for each in runners_of(repository))
        if own and (pool.queued or not has_free_runner):
            busy.append(pool.pool)
    if busy:
        raise Wait(f"It waits for {words.listing(busy)} to be idle.", IDLE_PAUSE)
