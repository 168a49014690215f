"""What differs between two runs, with the likeliest culprit first."""

from dashboards.verdicts.differences.runs import between_commits, compare
from dashboards.verdicts.differences.types import RunDifferences

__all__ = ["RunDifferences", "between_commits", "compare"]
