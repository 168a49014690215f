"""What alerts, problems and charts call a series, and what they make visible."""

from dashboards.benchmarks.chart_machines import by_machine
from dashboards.benchmarks.facets import facets_of
from dashboards.benchmarks.titles import Family
from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.languages import verbatim
from dashboards.notify.message import Item
from dashboards.notify.wording import Occasion
from ingest.models import Repository
from tests.support.benchmarks import import_history
from tests.support.building import ago, report


def push(project, day, *values):
    rows = [f"rope,backward,triton,bfloat16,{number},{value}" for number, value in enumerate(values)]
    table = "\n".join(["benchmark,mode,provider,dtype,n,latency_ms", *rows])
    project.push(ago(day, hours=1), files={"results.csv": table.encode()})


def test_a_problem_has_a_readable_title_and_keeps_the_series_that_was_announced(project, client, slack):
    for day in range(12, 0, -1):
        push(project, day, *([10, 10] if day > 3 else [12.1, 12]))
    project.sync()
    problem = Problem.objects.get()
    assert problem.title == "rope latency_ms (n=0) regressed +21.0%, with 1 other series"
    assert "dtype=bfloat16" in problem.subject
    assert ">rope latency_ms (n=1)</a>" in client.get(f"/jobs/{problem.diagnosis.job_id}").text

    recovered = Item.of(problem, Occasion.RESOLVED)
    assert recovered.title.startswith("rope latency_ms (n=0) has recovered")
    assert recovered.subject == problem.subject
    assert "bfloat16" not in str(Item.of(problem, Occasion.OPENED).details)

    for day in range(-1, -5, -1):
        push(project, day, 12.1, 12.2)
    project.sync(at=ago(-4))
    assert Problem.objects.get().title == problem.title


def test_an_alert_never_drops_lines_without_saying_so(home):
    def details(lines):
        diagnosis = Diagnosis(remarks=[verbatim(line) for line in lines])
        problem = Problem(pk=1, kind="benchmark", repository=Repository(full_name="a/b"), diagnosis=diagnosis)
        return Item.of(problem, Occasion.OPENED).details

    short = [f"line {number}" for number in range(20)]
    assert details(short[:9]) == short[:9]
    assert details(short) == [*short[:11], "Its page has the rest."]
    assert details(["word " * 100] * 7)[-1] == "Its page has the rest."


def test_a_small_step_beside_a_cliff_is_shown_close_up_and_the_cliff_is_labelled(project, client, tmp_path):
    project.sync()
    import_history(tmp_path, [level for level in (1900, 60, 64, 68) for _ in range(12)])
    project.sync()
    (series,) = report("benchmarks", "--since", "all")["series"]
    cliff, *_steps, last = (change["path"] for change in series["changes"])

    context = client.get(last).context
    assert [each["name"] for each in context["chart"].layout["annotations"]][:2] == [last, cliff]
    assert {round(value) for value in context["close_up"].traces[0]["y"]} == {64, 68}
    assert client.get(cliff).context["close_up"] is None


def test_every_point_has_one_marker_however_many_machines_there_are():
    names = [*"aabbccddeefg", ""]
    traces = by_machine({key: list(range(13)) for key in ("x", "y", "hovertext", "customdata")}, names)
    assert sorted(x for trace in traces for x in trace["x"]) == list(range(13))
    assert (len({trace["marker"]["symbol"] for trace in traces}), traces[-1]["name"]) == (6, "Other machines")


def test_siblings_spell_their_parameters_alike():
    providers = ("torch", "liger_triton")
    members = [
        facets_of({"kernel_provider": one, "model_config": two}) for one in providers for two in ("gemma", "qwen_3")
    ]
    assert not any("=" in Family(members).details(each) for each in members)


def test_a_count_is_a_plain_number():
    assert words.quantity(195, "count") == "195"
