"""A stored session in the terms that judging uses: which branch it belongs to, and which code it tested."""

from collections.abc import Hashable

from dashboards.flaky.rows import SessionRow
from dashboards.flaky.rules.terms import DEFAULT_BRANCH, Execution
from dashboards.queue.nodes import machine_of
from ingest import names

EVENTS_THAT_TEST_THEIR_COMMIT = ("push", "workflow_dispatch", "merge_group")


def execution_of(session: SessionRow) -> Execution:
    job_name = session.job_name or ""
    runner = session.runner or ""
    finished = session.complete and not session.stopped_early
    return Execution(
        session_id=session.id,
        at=session.at.timestamp(),
        variant=session.variant_id,
        run=session.run_id or -session.id,  # an upload counts as a run of its own
        attempt=session.attempt or session.last_attempt or 1,
        branch=_branch_of(session),
        code=(_code_of(session), names.hashes(job_name)),
        packages=session.packages,
        queued_at=(session.run_created_at or session.at).timestamp(),
        trigger=session.event or "",
        machine="" if names.is_hosted(session.pool or "", runner) else machine_of(runner),
        gpu=session.gpu or "",
        tests_failed=session.failed,
        tests_executed=session.executed,
        tests_skipped=session.skipped or 0,
        job_id=session.job_id,
        job_name=names.identity(job_name),
        matrix=names.matrix_pattern(job_name) if names.is_numbered(job_name) else "",
        place=str((session.job_name and names.identity(job_name), session.position)),
        finished=finished,
        quiet=finished and session.unnamed_passes > 0,
        unnamed_xfails=session.unnamed_xfails,
        xpasses=session.xpasses or 0,
    )


def _branch_of(session: SessionRow) -> str:
    if not session.run_id:
        return f"#{session.file_pull_request}" if session.file_pull_request else DEFAULT_BRANCH

    if session.event == "issue_comment":
        # GitHub reports the default branch for these, whatever they test.
        return f"#{session.pull_request or session.run_id}"
    if session.on_default:
        return DEFAULT_BRANCH
    if session.pull_request and not session.head_repository_id:
        return f"#{session.pull_request}"
    return f"{session.head_repository_id}:{session.branch}"


def _code_of(session: SessionRow) -> Hashable:
    if not session.run_id:
        return session.file_sha or session.id

    if session.on_default or session.event in EVENTS_THAT_TEST_THEIR_COMMIT:
        return session.sha

    # A pull request's run tests a merge with a moving base, so only its own attempts surely test the same code.
    return session.run_id
