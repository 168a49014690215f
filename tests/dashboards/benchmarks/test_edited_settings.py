"""Editing [[benchmarks]] judges the stored series again, with no new point."""

import pytest

from ingest import settings_watch
from ingest.work.worker import Worker
from tests.support.benchmarks import measured, titles
from tests.support.building import report


def judgement():
    (series,) = report("benchmarks")["series"]
    return series["status"], len(titles())


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("setting", "status", "findings"),
    [
        ("better = 'higher'", "improvement", 0),
        ("alert = false", "regression", 0),
        ("at_most = 0.0105", "limit", 2),
    ],
)
def test_an_edit_and_its_undoing_both_take_effect(project, configure, setting, status, findings, restart):
    def edit(text):
        configure(text)
        if restart:
            settings_watch._apply.cache_clear()  # a new process knows only what the database does
        settings_watch.notice_changes()
        Worker().drain()

    measured(project, *[10] * 12, *[11] * 3)
    project.sync()
    assert judgement() == ("regression", 1)

    edit(f"[[benchmarks]]\nmatch = 'prefill'\n{setting}")
    assert judgement() == (status, findings)

    edit("")
    assert judgement() == ("regression", 1)
