"""What a workflow's steps do beyond testing."""

from collections.abc import Iterable

from dashboards.bisection.planning.declared import DeclaredJob, Json
from dashboards.bisection.planning.expressions import filled
from dashboards.bisection.planning.provenance import script_of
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
# The bucket comes last, or else it is a download.
_TO_A_BUCKET = Pattern(
    r"\b((?:aws s3|gsutil|gcloud storage|s3cmd|s5cmd|ossutil\w*|obsutil)(?: -\S+)* (?:cp|mv|sync|rsync|put))\b"
    r"((?: +-\S+)* +[^-\s]\S*[^\n;&|]* [\"']?(?:s3|gs|oss|obs)://[^\n;&|]*)"
)
_A_PACKAGE = Pattern(r"(?i)\.whl|\bwheel|\bdist\b|\.deb\b|\.rpm\b|\breleases?\b")
_SENDING_COMMAND = Pattern(
    r"(?i)\b(azcopy (?:copy|sync)|az storage blob upload|curl\b[^\n]* (?:-T|--upload-file)\b"
    r"|[\w-]*(?:publish|deploy|upload)[\w-]*\.(?:py|sh)\b|make (?:publish|deploy|release|upload))"
)
_SENDING_NAME = Pattern(r"(?i)^\W*(?:publish|deploy|upload|push|release)\b|\b(?:and|&) (?:publish|upload|push)\b")
_STAYS_WITH_THE_RUN = Pattern(r"(?i)upload-artifact|test-result|test-report|junit|GITHUB_STEP_SUMMARY|ciwatch upload")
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
    script = script_of(job, step)
    if (copy := _TO_A_BUCKET.search(script)) and _A_PACKAGE.search(copy[2]):
        return copy[1]
    command = _PUBLISHING_COMMAND.search(script)
    return command[1] if command else ""


def sending(jobs: Iterable[DeclaredJob]) -> str:
    """The first step that may publish, by its name or its script's. It may as well only keep logs."""
    for job in jobs:
        for step in [] if job.guard else job.steps:
            script = script_of(job, step)
            name = str(step.get("name", ""))
            if _SENDING_NAME.search(name) and not _STAYS_WITH_THE_RUN.search(f"{step.get('uses')} {script}"):
                return f"the step `{name}` in the job `{job.key}`"
            if command := _TO_A_BUCKET.search(script) or _SENDING_COMMAND.search(script):
                return f"`{command[1]}` in the job `{job.key}`"
    return ""


def telling(jobs: Iterable[DeclaredJob]) -> str:
    """The key of the first job that seems to open an issue, or to post to a chat."""
    for job in jobs:
        if not job.guard and any(_TELLING.search(f"{step.get('uses')} {step.get('run')}") for step in job.steps):
            return job.key
    return ""
