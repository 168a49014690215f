"""A fleet as the analysis stores it and the report gives it."""

from datetime import datetime

from pydantic import BaseModel, Field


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
