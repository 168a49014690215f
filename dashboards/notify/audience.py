"""Which channels hear a piece of news."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.findings.models import Finding, Problem
from dashboards.notify.config import Channel, channels
from dashboards.notify.mentions import ids_of
from dashboards.notify.wording import CLOSINGS, Occasion
from ingest.models.base import batches


class News(NamedTuple):
    problem: Problem
    occasion: Occasion
    is_for_latecomers: bool = False  # an opening, for the channels whose workflows or kinds it has only now reached

    @property
    def is_general(self) -> bool:
        """Otherwise most channels do not hear it."""
        return self.occasion != Occasion.ASSIGNED and not self.is_for_latecomers


class Audience:
    def __init__(self, news: Sequence[News]) -> None:
        # A channel that asks for one kind hears of any problem with a finding of that kind.
        self._kinds = {each.problem.pk: {each.problem.kind} for each in news}
        for batch in batches(list(self._kinds)):
            for row in Finding.objects.filter(problem__in=batch, is_open=True).values("problem_id", "kind"):
                self._kinds[row["problem_id"]].add(row["kind"])

    def has_anyone_for(self, news: News) -> bool:
        return any(self.includes(channel, news) for channel in channels().values())

    def includes(self, channel: Channel, news: News) -> bool:
        problem = news.problem
        has_heard = channel.id in problem.heard_by
        if news.occasion in CLOSINGS:
            return has_heard  # of an end if, and only if, of the beginning

        is_wanted = channel.wants(problem, self._kinds[problem.pk])
        if news.is_general:
            return is_wanted
        if news.is_for_latecomers:
            return is_wanted and not has_heard
        if problem.assignee and ids_of(channel, [problem.assignee]):
            return is_wanted or has_heard
        return is_wanted and channel.routes_by_owner and not has_heard
