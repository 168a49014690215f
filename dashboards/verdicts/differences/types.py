"""Differences as the API gives them, and as a schedule stores them."""

from pydantic import BaseModel, Field


class PackageChange(BaseModel):
    name: str
    before: str | None
    after: str | None
    in_traceback: bool = False
    routine: bool = Field(default=False, description="It changes in most runs")

    @property
    def in_both_runs(self) -> bool:
        return bool(self.before and self.after)

    def __str__(self) -> str:
        if self.in_both_runs:
            return f"{self.name} {self.before} → {self.after}"
        if self.after:
            return f"{self.name} {self.after} was added"
        return f"{self.name} was removed"


class Commit(BaseModel):
    sha: str
    title: str = ""
    author: str | None = None
    pull_request: int | None = None


class Suspect(Commit):
    why: str
    weight: float = Field(default=1, description="Against the other suspects and causes. It is not a probability")


class OtherChange(BaseModel):
    name: str
    before: str
    after: str


class RunDifferences(BaseModel):
    before_run_id: int | None
    after_run_id: int | None
    before_sha: str
    after_sha: str
    packages: list[PackageChange] = []
    packages_known: bool = False
    commits: list[Commit] = []
    commit_count: int | None = Field(
        default=0, description="Null if GitHub could not list them; `commits` then has the last alone"
    )
    suspects: list[Suspect] = Field(default=[], description="The commits, likeliest first")
    awaited: bool = Field(default=False, description="GitHub is still being asked for the commits")
    workflow_file_changed: bool = False
    other: list[OtherChange] = []
    sentence: str = ""
    pin: str | None = None

    @property
    def unusual_packages(self) -> list[PackageChange]:
        return [package for package in self.packages if not package.routine]
