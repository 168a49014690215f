import json
from datetime import timedelta

import pytest

from ciwatch.demo.output import install_step
from ciwatch.demo.world import Step
from ciwatch.models import ApiToken
from ingest.work.worker import Worker
from tests.support.benchmarks import measured, results, titles
from tests.support.building import NAME, NOW, ago, command, report


def test_changes_at_one_commit_are_one_finding_that_closes_when_the_level_returns(project, client):
    measured(project, *[10] * 12, *[11] * 3, *[10] * 3, last_day=-3, names=("prefill", "decode"))
    project.sync()
    (finding,) = report("findings")["findings"]
    assert "with 1 other series" in finding["title"]
    assert "What changed: 1 commit, “Change of 15 11:00”" in finding["details"][0]
    assert "Changed at the same commit" in client.get(finding["path"]).text
    project.sync(at=NOW + timedelta(days=3))
    assert titles() == []


def test_a_first_bad_point_shows_without_a_finding(project):
    measured(project, *[10] * 12, 12)
    project.sync()
    assert (report("benchmarks")["series"][0]["status"], titles()) == ("unconfirmed", [])


def test_an_acknowledged_regression_leaves_the_home_page(project, client):
    measured(project, *[10] * 12, *[11] * 3)
    project.sync()
    client.post("/mute", {"key": report("findings")["findings"][0]["key"], "action": "acknowledge", "note": "intended"})
    assert (titles(), report("benchmarks")["series"][0]["changes"][0]["acknowledged"]) == ([], True)


def test_hardware_splits_a_series_and_a_retry_counts_once(project):
    for day in range(14, 0, -1):
        gpu, ms = ("A100", 10) if day > 4 else ("T4", 30)
        run = project.push(ago(day), install_step({}, gpu), files={"r": results(ms)})
    project.rerun(run, install_step({}, "T4"), files={"r": results(30)})
    project.sync()
    assert [(s["hardware"], s["points"], s["changes"]) for s in report("benchmarks")["series"]] == [
        ("A100", 10, []),
        ("T4", 4, []),
    ]


def test_a_fork_is_compared_with_the_default_branch_and_never_feeds_it(project, client):
    measured(project, *[10] * 12, last_day=1)
    project.pull(ago(hours=1), fork=True, branch="main", files={"r": results(12)})
    project.sync()
    assert report("benchmarks")["series"][0]["points"] == 12
    (row,) = client.get("/benchmarks/compare", {"head": "101"}).context["table"].rows
    assert (row.verdict, row.percent) == ("regression", pytest.approx(20, abs=1))


def test_direction_threshold_and_limits_can_be_set(project, configure):
    configure(
        "[[benchmarks]]\nmatch = 'a*'\nbetter = 'higher'\n[[benchmarks]]\nmatch = 'b*'\nmin_change_percent = 20\n"
        "[[benchmarks]]\nmatch = 'c*'\nat_most = 0.0105"
    )
    measured(project, *[10] * 12, *[11] * 3, names="abc")
    project.sync()
    assert {s["benchmark"]: s["status"] for s in report("benchmarks")["series"]} == {
        "a": "improvement",
        "b": "steady",
        "c": "limit",
    }


def test_a_loss_that_turns_nan_is_a_finding(project):
    for day, loss in ((2, "0.5"), (1, "nan")):
        project.push(ago(day), Step("Train", 9, ["***** train metrics *****", f"  train_loss = {loss}"]))
    project.sync()
    assert titles() == ["trainer train_loss (job=test) turned NaN or infinite"]


def test_an_upload_needs_its_token_and_is_idempotent(project, client):
    project.sync()

    def post(token, body=results(10), query="&commit=abcdef1"):  # noqa: B008
        return client.post(
            f"/api/v1/results?repo={NAME}{query}",
            body,
            "application/json",
            headers={"Authorization": f"Bearer {token}"},
        )

    reader = ApiToken.issue("r", "read")
    uploader = ApiToken.issue("u", "upload")
    assert [post(token).status_code for token in ("guess", reader, uploader, uploader)] == [401, 403, 201, 200]
    assert "say what it measured" in post(uploader, query="").json()["detail"]
    assert post(uploader, b'{"a": "b"}').status_code == 400
    Worker().drain()
    assert report("benchmarks")["series"][0]["points"] == 1


def test_a_dated_table_imports_a_history_and_detect_agrees(project, tmp_path):
    project.sync()
    rows = [f"{ago(20 - n):%d.%m.%Y};{'1,50' if n < 12 else '1,80'}" for n in range(20)]
    (path := tmp_path / "step.csv").write_text("\r\n".join(["Date;Latency (ms)", *reversed(rows)]), "utf-8-sig")
    for _ in range(2):
        command("upload", path)
    (series,) = report("benchmarks")["series"]
    assert (series["points"], [(c["kind"], round(c["percent"])) for c in series["changes"]]) == (
        20,
        [("regression", 20)],
    )
    assert json.loads(command("detect", path, "--json"))["changes"] == [12]
