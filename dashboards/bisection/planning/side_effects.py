"""What a dispatch does to other runs: those that it starts, and those whose concurrency group it shares."""

from dashboards.bisection.planning import declared
from dashboards.bisection.planning.declared import DeclaredJob, Json, Start
from dashboards.bisection.planning.expressions import Context, filled, is_told
from ingest.parsers.patterns import Pattern
from ingest.parsers.workflow_file import mapping

WORDING = {
    "push": "Each temporary branch may also start {}. Such runs are cancelled, and kept out of every figure.",
    "create": "Making a branch also starts {}. Such runs are cancelled, and kept out of every figure.",
    "delete": "Removing a branch starts {}. Such runs go on, and count like any other.",
    "workflow_run": "Each run also starts {}. Such runs go on, count like any other, and are not in the budget.",
}

_OF_A_MATRIX = Pattern(r"\$\{\{\s*(?:matrix\.[\w.-]+|github\.job)\s*\}\}")


def starts_of(file: Json, dispatched: str, start: Start, default_branch: str) -> list[Start]:
    """How a workflow is started when the one named `dispatched` is."""
    triggers = declared.triggers_of(file)
    starts = []
    follows = mapping(triggers.get("workflow_run"))
    if dispatched in declared.listed(follows.get("workflows")) and declared.takes_branch(follows, start.branch):
        starts.append(Start("workflow_run", default_branch))
    if start.branch == default_branch:
        return starts

    if "push" in triggers and declared.takes_branch(triggers["push"], start.branch):
        starts.append(start._replace(event="push"))
    if "create" in triggers:
        starts.append(start._replace(event="create"))
    if "delete" in triggers:
        starts.append(Start("delete", default_branch))
    return starts


def groups_of(file: Json, context: Context, jobs: list[DeclaredJob]) -> set[str]:
    """One that cannot be told is left out, since it may well differ from run to run."""
    parts = [(file, context), *((job.body, job.context) for job in jobs if not job.guard)]
    groups = set()
    for part, own_context in parts:
        setting = part.get("concurrency")
        group = filled(setting.get("group") if isinstance(setting, dict) else setting, own_context)
        if group and (is_told(group) or is_told(_OF_A_MATRIX.sub("", group))):
            groups.add(group)
    return groups
