"""A trial's temporary branch. It is no tag, since tags so often start releases."""

from contextlib import suppress
from http import HTTPStatus

from dashboards.bisection.models import Bisection, Trial
from dashboards.bisection.trials import runs
from ingest.errors import Unavailable, UserError
from ingest.github import client
from ingest.github.dispatches import DISPATCHED
from ingest.github.payloads import RunPayload
from ingest.github.writing import Ability, ReadOnly, write
from ingest.models import Repository


def make(repository: Repository, trial: Trial) -> None:
    """Its name is stored first, so it is removed even if this never returns."""
    try:
        write(
            repository, Ability.CONTENTS, "POST", "/git/refs", {"ref": f"refs/heads/{trial.branch}", "sha": trial.sha}
        )
    except ReadOnly as refusal:
        raise UserError(
            f"{refusal} A branch on a commit with other workflow files may also take Workflows write. "
            "With an `input` under [[bisect]] in ciwatch.toml, it needs no branch."
        ) from None
    except client.Refused as refusal:
        if "already exists" not in refusal.reason:  # as after a lost answer
            raise UserError(
                f"GitHub would not make the branch {trial.branch} ({refusal.reason}); allow such branches, "
                "or name an `input` under [[bisect]] in ciwatch.toml."
            ) from None
    trial.note(may_have_branch=True)  # it may have been cancelled, and tidied away, meanwhile


def remove(bisection: Bisection, trial: Trial) -> None:
    repository = bisection.repository
    if _exists(repository, trial.branch):
        try:
            write(repository, Ability.CONTENTS, "DELETE", f"/git/refs/heads/{trial.branch}")
        except Unavailable:
            raise
        except UserError as error:
            if _exists(repository, trial.branch):
                reason = error.reason if isinstance(error, client.Refused) else "the token may not"
                raise UserError(
                    f"The branch {trial.branch} could not be removed ({reason}). ciwatch keeps trying; "
                    f"`git push origin --delete {trial.branch}` does it by hand."
                ) from None
    cancel_strays(bisection, trial, all_of_them=not trial.run_id)
    trial.note(may_have_branch=False)


def _exists(repository: Repository, branch: str) -> bool:
    try:
        client.get(f"{repository.api_path}/git/ref/heads/{branch}")
    except client.Refused as refusal:
        if refusal.status == HTTPStatus.NOT_FOUND:
            return False
    return True


def cancel_strays(bisection: Bisection, trial: Trial, all_of_them: bool = False) -> None:
    """The runs that the branch itself has started."""
    repository = bisection.repository
    with suppress(client.Refused, ReadOnly):  # the branch must go all the same
        reply = client.get(f"{repository.api_path}/actions/runs", trial.strays_etag, branch=trial.branch, per_page=100)
        if reply.unchanged:
            return
        for run in client.rows_of(reply.data, RunPayload, "workflow_runs"):
            is_stray = run.head_branch == trial.branch and (all_of_them or run.event != DISPATCHED)
            if is_stray and run.status != "completed":
                runs.cancel(repository, run.id)
        trial.note(strays_etag=reply.etag)
