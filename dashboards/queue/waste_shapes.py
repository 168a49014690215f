"""The waste report, as the API gives it. A figure of which no part is known is null."""

from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import Report

LOST = "lost"  # stands for every kind but set-up, which no job can do without
_READS_AS_NO_HOURS_S = 180


def hours(seconds: float | None) -> str:
    is_tiny = seconds is not None and 0 < seconds < _READS_AS_NO_HOURS_S
    return words.duration(seconds) if is_tiny else words.hours(seconds)


class Loss(BaseModel):
    kind: str
    jobs: int | None
    runner_s: float | None
    gpu_s: float | None
    cost: float | None = Field(description="Of the priced pools only")
    unknown_jobs: int = Field(description="Others that may belong here. With any, each figure is a lower bound")
    unpriced_s: float = Field(description="The part of runner_s that is missing from the cost")
    gpus_assumed_s: float = Field(description="The part of runner_s whose runners may have more GPUs than are counted")

    @property
    def job_count(self) -> str:
        return words.at_least(words.plain(self.jobs), bool(self.unknown_jobs))

    @property
    def runner_hours(self) -> str:
        return words.at_least(hours(self.runner_s), bool(self.unknown_jobs))

    @property
    def gpu_hours(self) -> str:
        return words.at_least(hours(self.gpu_s), bool(self.unknown_jobs or self.gpus_assumed_s))

    @property
    def money(self) -> str:
        return words.at_least(words.money(self.cost), bool(self.unknown_jobs or self.unpriced_s))


class Offender(Loss):
    repository: str
    workflow: str
    workflow_id: int
    job: str
    step: str


class Unknown(BaseModel):
    """Jobs of which too little is known, for one reason."""

    gap: str
    title: str
    jobs: int
    runner_s: float = Field(description="All that they ran, wasted or not")
    effect: str
    cure: str


class PoolLoss(BaseModel):
    """A pool with waste whose price, or whose number of GPUs, is not known."""

    pool: str
    runner_s: float = Field(description="Of every kind, set-up too")
    is_priced: bool
    gpus: int = Field(description="That are counted for each runner")
    gpus_assumed: bool


class WasteReport(Report):
    busy_s: float
    lost: Loss = Field(description="The total, set-up aside")
    kinds: list[Loss]
    offenders: list[Offender]
    unknowns: list[Unknown]
    unknown_pools: list[PoolLoss]

    def headline(self) -> str:
        if not self.busy_s:
            return ""

        lost = self.lost
        busy = hours(self.busy_s)
        if lost.runner_s is None:
            return f"It is not known how much of {busy} of runner time bought nothing."
        cost = "Its cost is unknown" if lost.cost is None else f"It cost {lost.money}"
        return f"Of {busy} of runner time, {lost.runner_hours} bought nothing, set-up aside. {cost}."

    def remarks(self) -> list[str]:
        remarks = []
        for each in self.unknowns:
            size = f"{words.count(each.jobs, 'job')}, {hours(each.runner_s)}"
            remarks.append(f"{each.title} ({size}). {each.effect} {each.cure}".strip())

        if unpriced := [each.pool for each in self.unknown_pools if not each.is_priced]:
            remarks.append(f"No price is set for {_named(unpriced)}. Give `price` in Settings, under Pools.")
        if assumed := [each.pool for each in self.unknown_pools if each.gpus_assumed]:
            remarks.append(f"GPUs are not known for {_named(assumed)}. Give `gpus` in Settings, under Pools.")
        return remarks


def _named(pools: list[str]) -> str:
    """A pool's name has commas of its own."""
    return words.listing(f"“{pool}”" for pool in pools)
