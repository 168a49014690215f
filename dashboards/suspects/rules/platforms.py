"""Whether a requirements or Docker file is for something other than this job, by its name and the job's."""

from functools import lru_cache

from dashboards.suspects.rules import files
from dashboards.suspects.rules.paths import vocabulary
from ingest.parsers.patterns import Pattern

# A job that runs on one of these usually says so.
_SPECIAL = (
    vocabulary("rocm amd hip instinct"),
    vocabulary("tpu xla"),
    vocabulary("xpu intel sycl"),
    vocabulary("hpu gaudi habana"),
    vocabulary("npu ascend cann"),
    vocabulary("neuron trainium inferentia"),
    vocabulary("arm aarch"),
    vocabulary("ppc"),
    vocabulary("windows win"),
    vocabulary("macos mac osx darwin mps"),
)
_USUAL = vocabulary("cuda nvidia cpu gpu linux")
_WORD = Pattern(r"amd64|[a-z]+")


@lru_cache(files.REMEMBERED)
def is_for_another(path: str, job: str) -> bool:
    """`job` is all that names the job and its machine."""
    if not files.lists_dependencies(path):
        return False
    if files.builds_documents(path) or files.checks_text(path):
        return not (files.builds_documents(job) or files.checks_text(job))

    of_file = set(_WORD.findall(path.lower()))
    of_job = set(_WORD.findall(job.lower()))
    platforms = [names for names in _SPECIAL if names & of_file]
    return bool(platforms) and not of_file & _USUAL and not any(names & of_job for names in platforms)
