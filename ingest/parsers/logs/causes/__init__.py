"""Why a job failed: which step ended it, and the innermost error of that step.

In order, the answer is a person's correction or rule, a stop from outside, a failed test, the clue that stands out in
the step's output, a tool's annotation, and last the admission that nothing stands out.
"""

from ingest.parsers.logs.causes.finder import CauseFinder
from ingest.parsers.logs.causes.stops import cause_without_log

__all__ = ["CauseFinder", "cause_without_log"]
