"""A stored session in the terms that judging uses: which branch it belongs to, and which code it tested."""

from collections.abc import Hashable

from dashboards.flaky.rows import SessionRow
from dashboards.flaky.rules.terms import DEFAULT_BRANCH, Execution

EVENTS_THAT_TEST_THEIR_COMMIT = ("push", "workflow_dispatch", "merge_group")


def execution_of(session: SessionRow) -> Execution:
    return Execution(
        session_id=session.id,
        at=session.at.timestamp(),
        variant=session.variant_id,
        run=session.run_id or -session.id,  # an upload counts as a run of its own
        attempt=session.attempt or session.last_attempt or 1,
        branch=_branch_of(session),
        code=_code_of(session),
        packages=session.packages,
        tests_failed=session.failed,
        tests_executed=session.executed,
        place=str((session.job_name, session.position)),
        quiet=session.complete and session.unnamed_passes > 0 and not session.stopped_early,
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
