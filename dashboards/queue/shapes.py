"""The queue's reports, as the API gives them. A fleet is also stored in this form."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.reports import Report
from dashboards.queue.capacity import CapacityKind


class Scenario(BaseModel):
    wait_mean_s: float | None = Field(description="Null if some job would have no machine, or it cannot be told")
    runner: str | None = Field(default=None, description="The machine that is copied or removed")


class Replays(BaseModel):
    as_is: Scenario
    one_more_runner: Scenario
    one_fewer_runner: Scenario
    always_online: Scenario
    without_waste: Scenario


class SlotsScenario(BaseModel):
    slots: int
    wait_mean_s: float | None


class Standing(StrEnum):
    WORKING = "working"  # or idle, with no job waiting for it
    DOWN = "down"
    LEFT = "left"


class MachineRow(BaseModel):
    name: str
    jobs: int
    utilisation: float = Field(description="While it belonged")
    unavailable_s: float
    standing: Standing = Standing.WORKING
    last_worked_at: datetime | None = None


class Waits(BaseModel):
    """Of some jobs, measured and replayed."""

    jobs: int
    wait_mean_s: float = Field(description="As measured")
    unavailable_share: float | None
    replay: Replays
    replay_agrees: bool


class SinceChange(BaseModel):
    """Since the fleet last gained or lost machines. Its advice rests on this."""

    changed_at: datetime
    waits: Waits | None = Field(description="Null if too few jobs have run since")


class PoolAnswer(BaseModel):
    """A fleet's replays, for the jobs of one of its pools."""

    pool: str
    jobs: int
    wait_mean_s: float = Field(description="As measured")
    runners: list[str] = Field(description="The machines that take its jobs, and still belong")
    unavailable_share: float | None
    replay: Replays
    replay_agrees: bool
    advice: str
    since_change: SinceChange | None = None

    @property
    def present(self) -> "Waits | PoolAnswer | None":
        """The figures that hold for today's machines."""
        return self.since_change.waits if self.since_change else self


class Collision(BaseModel):
    hour_utc: int
    workflows: list[str]
    wait_mean_s: float
    quieter_hour_utc: int


class FleetRow(BaseModel):
    id: int
    kind: CapacityKind = CapacityKind.MACHINES
    runners: list[str] = Field(description="The long-lived machines that worked in its days, also those that left")
    pools: list[str]
    slots: int | None = Field(default=None, description="Jobs that can run at once; null if elastic or untold")
    slots_at_least: int | None = Field(default=None, description="Of a pool that was never or seldom full")
    startup_s: float | None = Field(default=None, description="For a one-job runner to start, if that can be told")
    explanation: str = Field(default="", description="What limits its one-job runners, or how its machines changed")
    start: datetime = Field(description="A fleet covers its last 28 days, whatever the report's window")
    end: datetime
    jobs: int
    wait_mean_s: float = Field(description="As measured")
    utilisation: float | None
    unavailable_share: float | None = Field(description="Of the wait; the rest is because all machines were busy")
    replay: Replays
    replay_agrees: bool
    advice: str = ""
    since_change: SinceChange | None = None
    machines: list[MachineRow]
    collisions: list[Collision]
    by_pool: list[PoolAnswer] = []
    by_slots: list[SlotsScenario] = []

    @property
    def present(self) -> "Waits | FleetRow | None":
        """The figures that hold for today's machines."""
        return self.since_change.waits if self.since_change else self

    @property
    def waited_s(self) -> float:
        return round(self.wait_mean_s * self.jobs)

    @property
    def busy_share(self) -> float | None:
        """Of the wait."""
        return None if self.unavailable_share is None else 1 - self.unavailable_share

    @property
    def has_machines(self) -> bool:
        return self.kind == CapacityKind.MACHINES

    @property
    def has_limit(self) -> bool:
        return self.kind in (CapacityKind.MACHINES, CapacityKind.SLOTS)

    @property
    def wait_for_slot_s(self) -> float | None:
        """The part of the mean wait that a full pool accounts for."""
        without_stoppages_s = self.replay.always_online.wait_mean_s
        if not self.replay_agrees or without_stoppages_s is None or self.startup_s is None:
            return None
        return max(0, min(without_stoppages_s, self.wait_mean_s) - self.startup_s)

    @property
    def pool_count(self) -> int:
        return len(self.by_pool or self.pools)

    @property
    def members(self) -> list[str]:
        """The machines that still belong."""
        return [machine.name for machine in self.machines if machine.standing != Standing.LEFT]

    @property
    def down(self) -> list[str]:
        return [machine.name for machine in self.machines if machine.standing == Standing.DOWN]

    @property
    def names(self) -> list[str]:
        """What people know it by."""
        if self.has_machines:
            return self.members or self.runners
        return [answer.pool for answer in self.by_pool]

    @property
    def size(self) -> str:
        if self.has_machines:
            return words.count(len(self.members), "machine")
        if self.slots is not None:
            return words.count(self.slots, "slot")
        if self.slots_at_least is None:
            return "cannot be told"

        at_least = f"at least {words.count(self.slots_at_least, 'slot')}"
        return f"elastic, {at_least}" if self.kind == CapacityKind.ELASTIC else at_least

    def answer_for(self, pool_name: str) -> PoolAnswer | None:
        return next((answer for answer in self.by_pool if answer.pool == pool_name), None)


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

    @property
    def waited_s(self) -> float:
        return round((self.wait_mean_s or 0) * self.jobs)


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
    runners: int = Field(description="That took one job in their day, and that no rule puts on a node")
    example: str = Field(description="The name of one")


class RunnersReport(Report):
    runners: list[RunnerRow]
    pools_without_nodes: list[PoolWithoutNodes]

    def remarks(self) -> list[str]:
        if not self.pools_without_nodes:
            return []
        return [
            f"One-job runners, such as {self.pools_without_nodes[0].example}, are not judged. "
            "If their names say which machine they ran on, add a rule in Settings, or [[nodes]] in ciwatch.toml."
        ]
