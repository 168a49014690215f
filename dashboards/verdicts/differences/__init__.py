"""What differs between two runs, with the likeliest culprit first."""

from dashboards.verdicts.differences.runs import between_commits, compare, compare_jobs
from dashboards.verdicts.differences.sentence import describe
from dashboards.verdicts.differences.types import RunDifferences

__all__ = ["RunDifferences", "between_commits", "compare", "compare_jobs", "describe"]
