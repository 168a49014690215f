"""Reading a job's stored log."""

from collections.abc import Sequence
from dataclasses import replace

from ingest.config import RULES
from ingest.models import Job
from ingest.parsers.logs import read_log
from ingest.parsers.logs.causes import cause_without_log
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.logs.rules import Rules
from ingest.parsers.types import Correction, Reading
from ingest.results.redaction import redact_reading
from ingest.storage import raw


def read_job_log(
    job: Job, baseline: Baseline = NO_BASELINE, corrections: Sequence[Correction] = (), rules: Rules | None = None
) -> Reading:
    """Redacted, but for its links, which must stay whole to be followed. `rules` replace those in force."""
    if job.is_copy:
        return Reading("none")

    if job.has_log:
        context = replace(job.context(), corrections=tuple(corrections))
        with raw.opened(job.raw_key) as stream:
            reading = read_log(stream, context, rules or RULES.get(), baseline)
    else:
        reading = Reading("none", cause=cause_without_log(job.context()))

    redact_reading(reading)
    return reading
