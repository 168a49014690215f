"""From runs on the simulated GitHub to what people are told of machines."""

import json
import random
from importlib import import_module

from django.apps import apps

from ciwatch.home import ROOT
from dashboards.benchmarks.comparison import against_default
from dashboards.bisection.planning.targets import range_of
from dashboards.findings.models import Problem
from dashboards.notify.models import Alert
from dashboards.notify.write_back.pull_requests import _status
from ingest.models import Measurement, Repository
from tests.support.benchmarks import results, titles
from tests.support.building import ago, command, report

MS = {"fast": 10, "slow": 12, "new": 15}
(MIGRATION,) = ROOT.glob("dashboards/migrations/*_judge_with_machines.py")


def run_on(project, runners, first_day):
    dice = random.Random(first_day)
    for day, runner in enumerate(runners.split()):
        files = {"r": results(MS[runner] * dice.gauss(1, 0.003))}
        project.push(ago(first_day - day, hours=1), runner=runner, files=files)


def test_a_slow_machine_is_allowed_for_and_a_new_one_is_doubted_and_then_taken_back(project, client, slack):
    run_on(project, "fast fast slow fast fast fast fast slow slow slow", first_day=10)
    pulls = {runner: project.pull(ago(hours=2), runner=runner, files={"r": results(ms)}) for runner, ms in MS.items()}
    project.sync()
    (series,) = report("benchmarks")["series"]
    assert (series["status"], [round(machine["percent"]) for machine in series["machines"]]) == ("steady", [0, 20])
    assert "levels are as on fast" in client.get(f"/benchmarks/{series['id']}").text

    pages = [client.get("/benchmarks/compare", {"head": run.pull.number}) for run in pulls.values()]
    assert [page.context["table"].rows[0].verdict for page in pages] == ["within noise"] * 2 + ["other machine"]
    fast, slow, new = (page.context["table"].rows[0].scaling for page in pages)
    assert fast.of_base.startswith("scaled to fast from 1")
    assert (fast.of_head, slow.of_head, new.of_head) == ("on fast", "on slow", "on new, whose speed is not known")
    assert fast.of_base in pages[0].text

    thread, _levels, *marked = client.get(f"/benchmarks/{series['id']}").context["chart"].traces
    assert (thread["name"], {round(value) for value in thread["y"]}) == ("All as on fast", {10})
    assert [(each["name"], each["marker"]["symbol"], round(each["y"][0]), len(each["y"])) for each in marked] == [
        ("fast", "circle", 10, 6),
        ("slow", "square", 12, 4),
    ]

    run_on(project, "new new new", first_day=-1)
    project.sync(at=ago(-3))
    problem = Problem.objects.get()
    assert titles() == [problem.title]
    assert problem.title.endswith("on a new machine")
    assert "the code cannot be told from the machine" in problem.diagnosis.reason.en
    assert problem.diagnosis.changes is None

    run_on(project, "fast", first_day=-4)
    project.sync(at=ago(-4))
    closing = Alert.objects.filter(key=problem.key).latest("id")
    assert closing.event == "closed"
    assert "a difference between machines" in str(closing.item)
    assert "takes this back" in client.get(problem.path).text
    (series,) = report("benchmarks")["series"]
    assert (series["changes"], [each["why"] for each in series["withdrawn"]]) == ([], ["machines"])

    runners = list(Measurement.objects.order_by("pk").values_list("runner", flat=True))
    Measurement.objects.update(runner="")
    import_module(f"dashboards.migrations.{MIGRATION.stem}").fill_in_runners(apps, None)
    assert list(Measurement.objects.order_by("pk").values_list("runner", flat=True)) == runners


def test_an_uploaded_history_has_its_spell_excused_and_its_lasting_move_told_once(project, tmp_path):
    project.sync()
    dice = random.Random(1)
    levels = [10] * 25 + [12] * 4 + [10] * 25 + [15] * 4
    rows = [
        f"{ago(len(levels) - day):%F},{day:07},{name},{level * dice.gauss(1, 0.005)}"
        for day, level in enumerate(levels)
        for name in ("attention", "matmul", "decode", "tokenize")
    ]
    (path := tmp_path / "history.csv").write_text("\n".join(["date,commit,benchmark,latency (ms)", *rows]))
    command("upload", path)
    project.sync()

    (title,) = titles()
    assert title.endswith("with 3 other series, by the code or the machine")
    for series in report("benchmarks")["series"]:
        assert [change["doubt"] for change in series["changes"]] == ["together"]
        assert "came back with it: 4 points put down to the machine" in series["machine_notes"][0]


def six_timings(dice, level, first=1):
    names = ("matmul", "attention", "layernorm", "dataloader", "allreduce", "tokenizer")
    values = [level * dice.gauss(1, 0.003) * (first if name == "matmul" else 1) for name in names]
    rows = [{"name": name, "unit": "ms", "value": value} for name, value in zip(names, values, strict=True)]
    return {"r": json.dumps(rows).encode()}


def test_a_step_around_a_machines_only_turn_is_told_without_a_suspect_or_a_bisection(project, client, slack):
    dice = random.Random(1)
    for day in range(12):
        runner = "fast" if day < 8 else "slow"
        project.push(ago(12 - day), runner=runner, files=six_timings(dice, MS[runner]))
    project.sync()
    told = Alert.objects.count()

    project.push(ago(-1, hours=1), runner="fast", files=six_timings(dice, 11.2))
    project.sync(at=ago(-1))
    problem = Problem.objects.get(is_open=True)
    assert problem.title.endswith("at a commit that cannot be told")
    assert [alert.item.title for alert in Alert.objects.order_by("id")[told:]] == [problem.title]
    assert (problem.diagnosis.suspect.en, range_of(problem)) == ("", None)
    assert "before the turn of slow" in client.get(f"/problems/{problem.pk}").text


def test_a_pull_request_on_an_unknown_machine_is_held_against_its_other_timings(project):
    dice = random.Random(1)
    for day in range(10):
        project.push(ago(10 - day), runner="fast", files=six_timings(dice, 10))
    cases = [(11.5, 2), (11.5, 1), (8, 1.25)]
    runs = [project.pull(ago(hours=2), runner="new", files=six_timings(dice, *case)) for case in cases]
    project.sync()

    doubled, slower, hidden = (against_default(Repository.objects.get(), run.pull.number) for run in runs)
    assert [row.verdict for row in doubled] == ["regression"] + ["other machine"] * 5
    assert {row.verdict for row in (*slower, *hidden)} == {"other machine"}
    assert [_status(rows, "")["state"] for rows in (doubled, slower)] == ["failure", "pending"]
