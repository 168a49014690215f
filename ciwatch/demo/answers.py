"""What the simulated GitHub answers with, and where it gives out."""

from dataclasses import dataclass, field
from typing import Any, Literal

NOT_PERMITTED = "Resource not accessible by personal access token"


@dataclass
class Limits:
    deepest_run: int = 40_000  # a page of runs beyond it answers 422
    most_jobs: int = 80  # a page that would hold more answers 502
    most_files: int = 100_000  # a larger tree is cut
    # What becomes of a dispatch's `return_run_details`, which older Enterprise Servers do not know.
    run_details: Literal["given", "ignored", "refused"] = "given"


@dataclass
class Answer:
    status: int
    body: Any = None  # JSON, or bytes
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str = "Not Found") -> Answer:
    return Answer(status, {"message": message})
