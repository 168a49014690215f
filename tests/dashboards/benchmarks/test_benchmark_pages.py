"""The list, a series' page and the comparison, on imported histories and on runs."""

import json

import pytest
from lxml import html

from dashboards.benchmarks import trends
from dashboards.findings.models import Problem
from dashboards.kit.pages import NAVIGATION
from dashboards.kit.scope import link
from dashboards.reports import REPORTS
from ingest.errors import UserError
from ingest.models import Measurement, Repository, Series
from tests.support.benchmarks import commit_of, import_history, measured, results
from tests.support.building import NAME, ago, command, report, suite

STEPS = [*[10] * 12, *[12] * 12, *[10] * 12, *[13] * 12, *[16] * 12]


def text_of(response, path="//main"):
    return " ".join(html.fromstring(response.text).xpath(path)[0].text_content().split())


def test_every_imported_change_opens_its_own_commits(project, client, tmp_path):
    project.sync()
    import_history(tmp_path, STEPS)
    project.sync()
    (series,) = report("benchmarks", "--since", "all")["series"]
    changes = series["changes"]
    assert [change["is_fix"] for change in changes] == [False, True, False, False]

    for change, first in zip(changes, (12, 24, 36, 48), strict=True):
        between = f"/compare/{commit_of(first - 1)}...{commit_of(first)}"
        page = client.get(change["path"])
        assert change["commit_range_url"].endswith(between)
        assert html.fromstring(page.text).xpath("//*[@id='change']//a[contains(@href, $end)]", end=between)
        assert page.context["chart"].traces[0]["customdata"][first] == change["path"]

    labels = {each["name"]: each["text"] for each in page.context["chart"].layout["annotations"]}
    assert [labels[change["path"]] for change in changes[::2]] == ["+20.0%<br>fixed", "✕ +30.0%"]
    assert "fixed regression" in text_of(page)
    assert {each["path"] for each in report("findings")["findings"]} == {change["path"] for change in changes[2:]}
    problem = client.get(Problem.objects.get(area_path=changes[2]["path"]).path)
    assert problem.context["chart"].layout["annotations"][0]["name"] == changes[2]["path"]
    listed = client.get("/benchmarks?since=all")
    assert "is fixed" in text_of(listed)
    assert changes[3]["path"].replace("?", "?since=all&amp;") in listed.text

    # A link from before the change was moved, or taken back.
    points = Measurement.objects.order_by("at")
    for index, said in ((13, "begins a few points from there"), (6, "no longer found")):
        token = f"{points[index].at:%Y%m%dT%H%M%S}-{commit_of(index)[:7]}"
        assert said in text_of(client.get(f"/benchmarks/{series['id']}", {"change": token}), "//*[@id='change']")


def test_an_old_history_without_commits_says_both(project, client, tmp_path, capsys):
    project.sync()
    import_history(tmp_path, STEPS[:36], last_day=400, commits=False)
    assert "before the default window of 30d" in capsys.readouterr().err
    command("report", "benchmarks")
    assert "--since all shows every series" in capsys.readouterr().err
    assert (report("benchmarks")["series"], report("benchmarks")["older_series"]) == ([], 1)

    (offer,) = html.fromstring(client.get("/benchmarks").text).xpath("//a[.='Show all time']/@href")
    listed = client.get(offer)
    assert text_of(listed, "//tbody//*[contains(@class, 'badge')]") == "✓fixed"

    change = listed.context["table"].rows[0].changes[0]
    page = client.get(change.path)
    assert (change.commit_range_url, "/compare/" in page.text) == (None, False)
    assert "No commits are known" in text_of(page, "//*[@id='change']")
    assert "its state as of then" in text_of(page)


def test_every_page_takes_all_time_and_sync_refuses_it(project, client):
    project.night(1, suite({"test_a": "KeyError"}))
    project.push(ago(1), suite())
    project.sync()
    of_nightly = f"/nightly/{report('nightly')['nightlies'][0]['workflow_id']}"
    of_workflow = of_nightly.replace("nightly", "workflows")
    reports = [f"/api/v1/{name}" for name in REPORTS if name != "triage"]
    for path in (*map(link, NAVIGATION), of_nightly, of_workflow, "/pulls/turnaround", "/queue/waste", *reports):
        assert client.get(path, {"since": "all"}).status_code == 200, path
    assert report("summary", "--since", "ALL")["runs"] == 2
    (branch,) = report("branch", "--since", "all")["branches"]
    assert branch["green_time"]["unknown_s"] < 32 * 86400
    with pytest.raises(UserError, match="say how far back"):
        command("sync", "--since", "all")


def test_a_table_of_many_parameters_has_short_titles_and_overlays_by_what_differs(project, client):
    project.sync()
    config = json.dumps({"vocab_size": 128256, "bsz": 1})
    rows = [
        ("softmax", "speed", "s", {"config": config, "provider": provider, "x_name": "BT", "x_value": str(size)})
        for provider in ("liger", "torch")
        for size in (512, 1024, 2048, 4096, 8192, 16384, 32768)
    ]
    rows.append(("softmax", "memory", "B", rows[0][3]))
    repository = Repository.objects.get()
    for pk, (benchmark, metric, unit, parameters) in enumerate(rows, 1):
        Series.objects.create(
            pk=pk, repository=repository, benchmark=benchmark, metric=metric, unit=unit, parameters=parameters
        ).measurements.create(at=ago(seconds=pk), value=pk, on_default=True, owner=0)
    trends.rebuild(list(range(1, len(rows) + 1)))

    (row,) = report("benchmarks", "-q", "speed (provider=liger, BT=512) bsz=1")["series"]
    assert (row["title"], row["details"]) == ("softmax speed (provider=liger, BT=512)", "vocab_size=128256, bsz=1")
    assert config in row["name"]

    titles = sorted(each["title"] for each in report("benchmarks")["series"])
    for query, expected in [("", titles), ("sort=name", titles), ("sort=-name", titles[::-1])]:
        assert [each.title for each in client.get(f"/benchmarks?{query}").context["table"].rows] == expected
    part = client.get("/api/v1/benchmarks?sort=title&offset=3&limit=4").json()["series"]
    assert [each["title"] for each in part] == titles[3:7]

    page = client.get("/benchmarks/1", {"with": list(range(2, len(rows) + 1))})
    assert "too few points" in text_of(page)
    assert "9 of the series asked for are not drawn" in text_of(page)
    assert {group.name: [each.label for each in group.choices] for group in page.context["overlays"].groups} == {
        "BT": ["512", "1024", "2048", "4096", "8192", "16384", "32768"],
        "provider": ["liger", "torch"],
    }
    chart = page.context["chart"]
    assert len({trace["marker"]["symbol"] for trace in chart.traces}) == 6
    assert chart.layout["xaxis"]["ticktext"] == ["512", "1024", "2048", "4096", "8192", "16384"]


def test_compare_finds_what_was_meant_or_keeps_its_form(project, client, tmp_path):
    measured(project, *[10] * 7, last_day=1)
    run = project.pull(ago(hours=2), branch="fix/rope", files={"r": results(12)})
    project.pull(ago(hours=1), suite(), branch="docs")
    project.sync()
    tip = Measurement.objects.filter(on_default=True).latest("at").sha

    def compared(head, base=""):
        page = client.get("/benchmarks/compare", {"head": head, "base": base})
        form = html.fromstring(page.text)
        assert [form.xpath("//input[@name=$n][not(@type)]/@value", n=n) for n in ("head", "base")] == [[head], [base]]
        return [row.verdict for row in page.context["table"].rows], text_of(page)

    for head in (
        "fix/rope",
        "origin/fix/rope",
        "101",
        f" {run.sha[:9].upper()} ",
        f"https://github.com/{NAME}/pull/101",
    ):
        verdicts, said = compared(head)
        assert (verdicts, run.sha[:7] in said) == (["regression"], True), head
    verdicts, said = compared("fix/rope", "main")
    assert verdicts == ["regression"]
    assert f"Branch main of {NAME}, at its newest commit with results, {tip[:7]}" in said
    assert compared("main", "#101")[0] == ["improvement"]

    path = tmp_path / "r.json"
    path.write_bytes(results(20))
    for sha in ("fade1234", "fade5678"):
        command("upload", path, "--commit", sha, "--pr", "7")
    assert compared("fade1234" + "0" * 32)[0] == ["regression"]
    for head, base, expected in (
        ("fade", "", "could be any of these"),
        ("fade9", "", "No commit or branch “fade9” is known"),
        ("fa", "", "a hash needs 4 digits"),
        ("docs", "", "branch docs is known, but has no benchmark results"),
        ("999", "", "#999 has no benchmark results"),
        ("101", "mian", "No branch “mian” is known"),
        ("main", tip, "Both sides are commit"),
        ("https://github.com/no/such/pull/101", "", "not among the repositories"),
        ("<b>^", "", "cannot be the name"),
    ):
        verdicts, said = compared(head, base)
        assert (verdicts, expected in said) == ([], True), said

    candidates = client.get("/benchmarks/compare", {"head": "fade", "base": "main"}).context["answer"].candidates
    assert [client.get(each.url).context["head"].side.sha for each in candidates] == ["fade1234", "fade5678"]
