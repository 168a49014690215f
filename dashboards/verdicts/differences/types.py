"""Differences as the API gives them, and as a schedule stores them."""

from enum import StrEnum

from pydantic import BaseModel, Field

# Weights. A commit about which nothing is known has 1.
FAINT_CLUE = 2.0
STRONG_CLUE = 12.0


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


class CauseKind(StrEnum):
    COMMIT = "commit"
    COMMITS = "commits"  # all those that have no line of their own
    UNLISTED = "unlisted"  # commits that GitHub did not list
    PACKAGE = "package"
    PACKAGES = "packages"
    MACHINE = "machine"
    OUTSIDE = "outside"


class Cause(BaseModel):
    kind: CauseKind
    name: str
    sha: str | None = None
    why: str
    weight: float = Field(description="As a suspect's. For `commits`, that of the likeliest of them")

    @property
    def strength(self) -> str:
        """In words, where the weight rests on evidence rather than on a number of things."""
        if self.kind in (CauseKind.COMMITS, CauseKind.UNLISTED, CauseKind.PACKAGES) or self.weight < FAINT_CLUE:
            return ""
        return "strong clue" if self.weight >= STRONG_CLUE else "weak clue"

    @property
    def look(self) -> str:
        return "unconfirmed" if self.weight >= STRONG_CLUE else "quiet"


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
    causes: list[Cause] = Field(default=[], description="Commits, packages and machines in one list, likeliest first")
    environment_share: float | None = Field(
        default=None, description="Of all the weight, what lies on packages, machines and the outside; null if unknown"
    )
    suspicion: str = Field(default="", description="What stands out, or that nothing does; empty if none was weighed")
    stands_out: bool = Field(default=False, description="Otherwise the order of the suspects says little")
    likeliest_sha: str | None = Field(default=None, description="The commit that stands out")
    named_author: str | None = Field(default=None, description="Its author, if the evidence all but proves it")
    caveats: list[str] = Field(default=[], description="What could not be looked at, and why")
    awaited: bool = Field(default=False, description="GitHub is still being asked for the commits")
    workflow_file_changed: bool = False
    other: list[OtherChange] = []
    sentence: str = ""
    pin: str | None = None

    @property
    def has_order(self) -> bool:
        """Whether anything tells one suspect from another."""
        return len({suspect.weight for suspect in self.suspects}) > 1

    @property
    def unusual_packages(self) -> list[PackageChange]:
        return [package for package in self.packages if not package.routine]
