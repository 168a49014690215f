import pytest

from ciwatch.demo.answers import Answer
from ciwatch.demo.downloads import FILES
from ciwatch.demo.output import Case, junit
from ciwatch.demo.world import Step
from ingest.models import Job, SourceFile
from ingest.storage import links
from tests.support.building import ago, command


def linking(project, day, folder="logs"):
    project.github.world.files[f"{folder}/{day}00/r.xml"] = junit([Case("t.py::a")])
    return project.push(ago(day), Step("Upload", 5, [f"r.xml: {FILES}/{folder}/{day}00/r.xml"]))


def test_a_link_is_fetched_only_once_its_prefix_is_allowed(project, configure, client):
    for day in (1, 2, 3):
        linking(project, day)
    project.sync()
    assert not project.asked("r.xml")
    assert f'"{project.github.url}/files/logs/"' in client.get("/status").text
    configure(f"[links]\nallow = '{project.github.url}/files/logs/'")
    command("reparse")
    assert list(Job.objects.values_list("tests_run", flat=True)) == [1, 1, 1]


def test_a_signed_link_is_followed_whole_though_its_query_is_not_stored(project, configure):
    configure(f"[links]\nallow = '{project.github.url}/files/logs/'")
    project.github.world.files["logs/r.xml"] = junit([Case("t.py::a")])
    project.push(ago(1), Step("Upload", 5, [f"r.xml: {FILES}/logs/r.xml?s=unguessable"]))
    project.sync()
    assert [request.query for request in project.asked("r.xml")] == [{"s": "unguessable"}]
    assert "unguessable" not in str(Job.objects.get().notes)


def test_a_redirect_out_of_the_prefix_is_not_followed(project, configure):
    configure(f"[links]\nallow = '{project.github.url}/files/logs/'")
    linking(project, 1)
    project.github.meddle = lambda request, _: (
        Answer(302, headers={"Location": "/files/private/a"}) if "r.xml" in request.path else None
    )
    project.sync()
    assert not project.asked("/private/a")
    assert "outside the prefixes" in SourceFile.objects.get().problems[0]


@pytest.mark.parametrize(
    "url",
    [
        "https://files.example/logs-private/a",
        "https://files.example/logs/../secret",
        "https://files.example/logs/%2e%2e/secret",
        "https://files.example.other.example/logs/a",
        "https://files.example@other.example/logs/a",
        "https://files.example:8443/logs/a",
        "http://files.example/logs/a",
    ],
)
def test_addresses_that_only_look_allowed(configure, url):
    configure("[links]\nallow = 'https://files.example/logs'")
    assert links.is_allowed("https://files.example/logs/a?b=c")
    assert not links.is_allowed(url)
