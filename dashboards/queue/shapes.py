"""The queue's reports, as the API gives them. A fleet is also stored in this form."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.kit.reports import Report
from dashboards.queue.models import WasteKind


class Scenario(BaseModel):
    wait_mean_s: float | None = Field(description="Null if some job would have no machine")
    runner: str | None = Field(default=None, description="The machine that is copied or removed")


class Replays(BaseModel):
    as_is: Scenario
    one_more_runner: Scenario
    one_fewer_runner: Scenario
    always_online: Scenario
    without_waste: Scenario


class MachineRow(BaseModel):
    name: str
    jobs: int
    utilisation: float
    unavailable_s: float


class Collision(BaseModel):
    hour_utc: int
    workflows: list[str]
    wait_mean_s: float
    quieter_hour_utc: int


class FleetRow(BaseModel):
    id: int
    runners: list[str]
    pools: list[str]
    start: datetime = Field(description="A fleet covers its last 28 days, whatever the report's window")
    end: datetime
    jobs: int
    wait_mean_s: float = Field(description="As measured")
    utilisation: float
    unavailable_share: float = Field(description="Of the wait; the rest is because all machines were busy")
    replay: Replays
    replay_agrees: bool
    advice: str = ""
    machines: list[MachineRow]
    collisions: list[Collision]

    @property
    def busy_share(self) -> float:
        """Of the wait."""
        return 1 - self.unavailable_share


class PoolRow(BaseModel):
    pool: str
    gpu: bool
    jobs: int = Field(description="Picked up by a runner; copies and skipped jobs are left out")
    wait_p50_s: float | None
    wait_p90_s: float | None
    wait_p99_s: float | None
    wait_max_s: float | None
    wait_mean_s: float | None
    previous_p90_s: float | None = Field(description="In the window of equal length before, if history covers it")
    abandoned: int
    abandoned_wait_p50_s: float | None
    busy_s: float


class QueueReport(Report):
    pools: list[PoolRow]
    fleets: list[FleetRow]


class RunnerRow(BaseModel):
    name: str
    jobs: int
    suspect: bool
    evidence: str
    failures: int
    failure_rate: float
    failure_rate_of_peers: float | None = Field(description="On the same jobs, over 90 days, like causes and speed")
    causes: dict[str, int]
    speed: float | None = Field(description="Its time for a job as a multiple of its peers'")
    busy_s: float
    gpu_model: str
    driver: str


class RunnersReport(Report):
    runners: list[RunnerRow]


class Loss(BaseModel):
    kind: str
    jobs: int = 0
    runner_s: float = 0
    gpu_s: float = 0
    cost: float | None = Field(default=None, description="Of the priced pools only")

    def add(self, jobs: int, runner_s: float, gpu_s: float, cost: float | None) -> None:
        self.jobs += jobs
        self.runner_s += runner_s
        self.gpu_s += gpu_s
        if cost is not None:
            self.cost = round((self.cost or 0) + cost, 2)


class Offender(Loss):
    repository: str
    workflow: str
    job: str
    step: str


class WasteReport(Report):
    busy_s: float
    kinds: list[Loss]
    offenders: list[Offender]

    @property
    def lost_s(self) -> float:
        """Set-up aside, since no job can do without it."""
        return sum(loss.runner_s for loss in self.kinds if loss.kind != WasteKind.SETUP)
