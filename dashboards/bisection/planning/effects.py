"""What a workflow's steps do beyond testing."""

from collections.abc import Iterable

from dashboards.bisection.planning.declared import DeclaredJob, Json
from dashboards.bisection.planning.expressions import filled
from ingest.parsers.patterns import Pattern
from ingest.parsers.workflow_file import mapping

_PUBLISHING_ACTION = Pattern(
    r"(?i)pypi-publish|npm-publish|action-gh-release|create-release|release-action|upload-release|goreleaser"
    r"|semantic-release|release-please|gh-pages|deploy|create-pull-request|git-auto-commit|github-push-action"
    r"|add-and-commit"
)
_PUBLISHING_COMMAND = Pattern(
    r"(?m)^[^#\n]*?\b(twine upload|(?:npm|pnpm|yarn|cargo|poetry|uv|hatch|flit) publish|anaconda upload"
    r"|(?:docker|podman|helm) (?:image |manifest )?push|buildx (?:build|bake)\b[^\n]* --push|imagetools create"
    r"|gh release (?:create|upload|edit)|git push|(?:mkdocs gh-|mike |mvn |wrangler |firebase )deploy"
    r"|(?:hf|huggingface-cli) upload|(?:kubectl|terraform) apply|helm upgrade)"
)
_TELLING = Pattern(r"(?i)create-an-issue|gh issue (?:create|comment)|slack|lark|feishu|send-mail|discord")
_PUSHING_OPTIONS = ("push", "auto-push")  # of the actions that build images, and that keep benchmarks


def publishing(jobs: Iterable[DeclaredJob]) -> str:
    """The first thing that seems to, in words."""
    for job in jobs:
        for step in [] if job.guard else [job.body, *job.steps]:
            if how := _how_it_publishes(job, step):
                return f"`{how}` in the job `{job.key}`"
    return ""


def _how_it_publishes(job: DeclaredJob, step: Json) -> str:
    action = str(step.get("uses", "")).partition("@")[0]
    if _PUBLISHING_ACTION.search(action) and not action.startswith("./.github/workflows/"):
        return action
    for option in _PUSHING_OPTIONS if step is not job.body else ():
        if filled(mapping(step.get("with")).get(option), job.context).lower() not in ("", "false"):
            return f"{action} with {option}"
    command = _PUBLISHING_COMMAND.search(str(step.get("run", "")))
    return command[1] if command else ""


def telling(jobs: Iterable[DeclaredJob]) -> str:
    """The key of the first job that seems to open an issue, or to post to a chat."""
    for job in jobs:
        if not job.guard and any(_TELLING.search(f"{step.get('uses')} {step.get('run')}") for step in job.steps):
            return job.key
    return ""
