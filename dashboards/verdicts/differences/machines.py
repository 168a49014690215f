"""What differs between the machines and images of two jobs."""

from dashboards.verdicts.differences.types import OtherChange
from ingest.models import Environment, Job

MAX_VALUE = 60  # characters: enough to tell two images apart
SHA_LENGTH = 10  # unique even in a very large repository

RUNNER = "runner"
NODE = "node"
RUNNER_VERSION = "runner version"
# These only tell which machine took the job, and that changes all the time.
INCIDENTAL = (RUNNER, NODE, RUNNER_VERSION)

# By their keys in Environment.facts, in the order in which they are shown.
_FACT_NAMES = {
    "image_digest": "image digest",
    "image": "image",
    "driver": "driver",
    "cuda": "CUDA",
    "cann": "CANN",
    "rocm": "ROCm",
    "python": "Python",
    "gpu_model": "GPU",
    "runner_version": RUNNER_VERSION,
}
_ZH_FACT_NAMES = {
    "image digest": "镜像摘要",
    "image": "镜像",
    "driver": "驱动",
    RUNNER: "运行器",
    NODE: "节点",
    RUNNER_VERSION: "运行器版本",
}


def zh_fact_name(name: str) -> str:
    if name.endswith(" commit"):
        return f"{name.removesuffix(' commit')} 的提交"
    return _ZH_FACT_NAMES.get(name, name)


def machine_changes(before: Job, old: Environment, after: Job, new: Environment) -> list[OtherChange]:
    """Only of what is known for both jobs."""
    old_facts = _facts(before, old)

    changes = []
    for name, new_value in _facts(after, new).items():
        old_value = old_facts.get(name)
        if old_value and new_value and old_value != new_value:
            changes.append(OtherChange(name=name, before=old_value[:MAX_VALUE], after=new_value[:MAX_VALUE]))
    return changes


def _facts(job: Job, environment: Environment) -> dict[str, str]:
    facts = {name: environment.facts.get(key, "") for key, name in _FACT_NAMES.items()}
    for repository, sha in job.notes.extra_commits.items():
        facts[f"{repository} commit"] = sha[:SHA_LENGTH]

    facts[RUNNER] = job.runner
    if job.notes.node != job.runner:
        facts[NODE] = job.notes.node
    return facts
