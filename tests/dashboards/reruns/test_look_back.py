"""What it would have done."""

import html
import re

from dashboards.reruns.models import Decision, RerunBasis
from ingest import settings_file
from tests.support.building import command, counted, report
from tests.support.changes import step, suite
from tests.support.reruns import FLAKE, ON

OTHER_FLAKE = {"c": "ValueError: the cache was stale"}


def tell(story):
    """Returns the runs, each with the reason that it should get."""
    first = story.again(story.pull(28, suite(OTHER_FLAKE)), suite())
    overlapping = story.pull(27.95, suite(OTHER_FLAKE))  # it ended before that re-run passed
    story.main(27, suite())
    second = story.again(story.pull(26, suite(OTHER_FLAKE)), suite())
    twice = story.again(story.pull(24, suite(FLAKE)), suite(FLAKE))
    story.main(23, suite())
    alone = story.pull(22, suite(FLAKE))
    story.pull(21, suite(), of=alone)  # which came too late to supersede it
    overtaken = story.pull(20, suite(FLAKE), step(seconds=900))
    story.pull(19.9, suite(), of=overtaken)
    return [
        (first, ["new"]),
        (overlapping, ["new"]),
        (second, ["flaky"]),
        (twice, ["flaky", "unclear"]),
        (alone, ["flaky"]),
        (overtaken, ["superseded"]),
    ]


def test_each_run_is_judged_without_hindsight_and_each_figure_opens_its_runs(story, client):
    runs = tell(story)
    story.project.sync()
    assert [story.reasons(run) for run, _reasons in runs] == [reasons for _run, reasons in runs]
    trial = report("reruns")["trial"]
    assert [trial[name] for name in ("rerun", "passed", "failed", "not_rerun", "waited_s")] == [3, 1, 1, 1, 600]
    assert {each["reason"]: each["passed"] for each in trial["left"] if each["passed"]} == {"new": 2}
    assert story.posts() == 0

    page = client.get("/reruns").text
    figures = re.findall(r'<a href="(/reruns\?[^"]*)#runs">(\d+)</a>', page)
    assert len(figures) >= 8
    for address, count in figures:
        assert client.get(html.unescape(address)).context["table"].total == int(count), address
    pasted = html.unescape(re.search(r"(?s)<pre>(.*?)</pre>", page)[1])
    assert settings_file.parse(pasted.encode())["write_back"][0].rerun
    assert client.get("/reruns?reason=nonsense").status_code == 400


def test_it_is_the_same_in_any_order_after_an_upgrade_and_follows_the_limits(story, configure):
    runs = tell(story)
    story.project.sync("--logs", "none", "--since", "1d")
    trial = report("reruns")["trial"]
    assert (trial["rerun"], trial["gpu_s"]) == (None, None)

    story.project.sync("--logs", "all", "--since", "30d")
    assert [story.reasons(run) for run, _reasons in runs] == [reasons for _run, reasons in runs]
    before = report("reruns")

    Decision.objects.all().delete()
    RerunBasis.objects.all().delete()
    assert report("reruns")["unstarted"]
    assert counted(story.project.poll()) == []
    assert report("reruns") == before

    configure(ON.replace("true", "false") + "rerun_count = 1")
    story.project.sync()
    trial = report("reruns")["trial"]
    assert (trial["rerun"], {each["reason"]: each["runs"] for each in trial["left"]}["count"]) == (1, 2)
    command("repo", "remove", story.remote.full_name)
    assert not Decision.objects.exists()


def test_a_commit_that_passed_and_has_failed_ever_since_is_no_flake(story):
    story.main(9, suite())
    nights = [story.main(hours, suite(OTHER_FLAKE), commit=hours < 8) for hours in (8, 7)]
    story.project.sync()
    assert [story.reasons(run) for run in nights] == [["unclear"], ["default"]]
