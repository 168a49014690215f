"""The queue's reports, as the API gives them. A fleet is also stored in this form."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.kit.reports import Report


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
    is_node: bool = Field(description="It stands for the runners that a [[nodes]] rule puts on it")
    jobs: int
    suspect: bool
    evidence: str
    left_at: datetime | None = Field(description="The end of its last job, if it was suspect once and has since left")
    failures: int
    failure_rate: float
    failure_rate_of_peers: float | None = Field(description="On the same jobs, over 90 days, like causes and speed")
    causes: dict[str, int]
    speed: float | None = Field(description="Its time for a job as a multiple of its peers'")
    busy_s: float
    gpu_model: str
    driver: str


class PoolWithoutNodes(BaseModel):
    pool: str
    runners: int = Field(description="That took one job each, and that no rule puts on a node")
    example: str = Field(description="The name of one")


class RunnersReport(Report):
    runners: list[RunnerRow]
    pools_without_nodes: list[PoolWithoutNodes]

    def remarks(self) -> list[str]:
        if not self.pools_without_nodes:
            return []
        return [
            f"One-job runners, such as {self.pools_without_nodes[0].example}, are not judged. "
            "If their names say which machine they ran on, add a [[nodes]] rule to ciwatch.toml."
        ]
