"""Lists and tables: the same validation as the file, which wins; and a record of each change."""

import pytest

from ciwatch.administration.catalogue import EDITORS, TOPICS
from ciwatch.administration.catalogue.telling import CHANNELS
from ciwatch.administration.editors import SingleValue
from ciwatch.config import RETENTION
from ciwatch.demo.world import Step
from ciwatch.models import NO_LOGIN, SettingChange
from dashboards.config import BENCHMARKS, POOLS, QUARANTINE, TIME_ZONE
from dashboards.notify.config import DIGEST, write_backs_for
from dashboards.queue.pools import settings_of
from dashboards.reruns.policy import settings_for
from ingest import settings_file, stored_settings
from ingest.config import RULES
from ingest.models import Job, LogState, Repository, Run, Series, StoredSettings
from ingest.results.rereading import enqueue_jobs
from ingest.work.types import Priority
from ingest.work.worker import Worker
from tests.support.administering import Browser
from tests.support.building import ago, command, report
from tests.support.pages import MARKUP

AS_TYPED_AND_AS_WRITTEN = [
    (
        "pools",
        {"match": " self-hosted,v100 \r\n\r\ngroup:V100\r\n", "name": "V100", "gpus": "8", "price": "12.50"},
        "[[pools]]\nmatch = ['self-hosted,v100', 'group:V100']\nname = 'V100'\ngpus = 8\nprice = 12.5",
    ),
    ("pools", {"match": "cpu", "gpus": "0", "gpu": "false"}, "[[pools]]\nmatch = 'cpu'\ngpus = 0\ngpu = false"),
    ("nodes", {"pattern": r"^(gpu-\d+)-"}, r"[[nodes]]" + "\n" + r"pattern = '^(gpu-\d+)-'"),
    (
        "benchmarks",
        {"match": "llama*", "min_change_percent": "0", "at_least": "0", "better": "lower", "alert": False},
        "[[benchmarks]]\nmatch = 'llama*'\nmin_change_percent = 0\nat_least = 0\nbetter = 'lower'\nalert = false",
    ),
    ("wandb", {"project": "https://wandb.ai/acme/trl"}, "[[wandb]]\nproject = 'acme/trl'"),
    (
        "owners",
        {"owners": "@acme/kernels，ann@example.com", "tests": "tests/kernels", "kinds": ["flaky"]},
        "[[owners]]\nowners = ['@acme/kernels', 'ann@example.com']\ntests = 'tests/kernels'\nkinds = 'flaky'",
    ),
    ("workflows", {"match": "Docs", "importance": "ignored"}, "[[workflows]]\nmatch = 'Docs'\nimportance = 'ignored'"),
    ("mentions", {"owner": "@ann", "slack": "U012AB3CD"}, "[[mentions]]\nowner = '@ann'\nslack = 'U012AB3CD'"),
    (
        "recipients",
        {"to": "a@example.com; b@example.com"},
        "[[digest.recipients]]\nto = ['a@example.com', 'b@example.com']",
    ),
    (
        "cause-rules",
        {"pattern": "stale ", "category": "disk"},
        "[[rules.cause]]\npattern = 'stale '\ncategory = 'disk'",
    ),
    (
        "metric-rules",
        {"pattern": "ips (?P<value>\\d+)", "unit": "1/s"},
        "[[rules.metric]]\npattern = 'ips (?P<value>\\d+)'\nunit = '1/s'",
    ),
    (
        "write-back",
        {"repositories": "acme/*", "nightly_issues": "on"},
        "[[write_back]]\nrepositories = 'acme/*'\nnightly_issues = true",
    ),
    (
        "reruns",
        {"repositories": "acme/*", "rerun": "on", "rerun_gpu_hours": "4"},
        "[[write_back]]\nrepositories = 'acme/*'\nrerun = true\nrerun_gpu_hours = 4",
    ),
]


@pytest.mark.parametrize(("slug", "typed", "written"), AS_TYPED_AND_AS_WRITTEN)
def test_a_form_gives_what_the_file_would_and_saving_it_again_changes_nothing(browser, slug, typed, written):
    section = EDITORS[slug].section
    assert "Saved." in browser.add(slug, **typed)
    assert section.get() == settings_file.parse(written.encode())[section.name]

    stored = StoredSettings.objects.get().sections
    browser.follow("Edit")
    browser.press("Save")
    assert (StoredSettings.objects.get().sections, SettingChange.objects.count()) == (stored, 1)

    browser.press("Remove")
    assert section.get() == section.default


def test_every_page_opens_and_every_setting_of_a_model_has_an_input(browser):
    for slug, topic in TOPICS.items():
        assert browser.open(f"/settings/{slug}").startswith(topic.title)

    offered, wanted = {}, {}
    for editor in (*EDITORS.values(), CHANNELS):
        if not isinstance(editor, SingleValue):
            offered.setdefault(editor.model, set()).update(each.name for each in editor.inputs)
            wanted[editor.model] = set(editor.model.model_fields) - {"url_env", "secret_env", "recipients"}
    assert offered == wanted


@pytest.mark.parametrize(
    ("slug", "typed", "error"),
    [
        ("pools", {"match": " \n "}, "This field is required"),
        ("pools", {"match": "a", "price": "-1"}, "It must be greater than or equal to 0"),
        ("pools", {"match": "a", "price": "nan"}, "Enter a number"),
        ("pools", {"match": "a", "gpus": "9" * 400}, "less than or equal to"),
        ("pools", {"match": "a\0"}, "Null characters"),
        ("pools", {"match": "a", "gpus": "0", "gpu": "true"}, "contradicts"),
        ("benchmarks", {"match": "a", "at_least": "5", "at_most": "4"}, "swap them"),
        ("cause-rules", {"pattern": "(?<=a)b", "category": "disk"}, "RE2's syntax"),
        ("test-rules", {"pattern": "OK", "outcome": "passed"}, "needs a group (?P<id>"),
        ("recipients", {"to": "ann"}, "'ann' is no email address"),
        ("owners", {"owners": "@ann", "kinds": []}, "Choose one or more"),
        ("write-back", {"repositories": "*"}, "It would write nothing"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_stored(browser, slug, typed, error):
    assert error in browser.add(slug, **typed)
    assert browser.reply.status_code == 400
    assert not (stored_settings.current().sections or SettingChange.objects.exists())


def test_the_file_wins_and_is_shown_as_read_only(browser, configure):
    browser.add("pools", match="*", price="1")
    browser.add("recipients", to="browser@example.com")
    browser.press("Save: When", day="friday", hour="7")
    browser.open("/settings/general")
    browser.press("Save: Time zone", time_zone="asia/shanghai")
    assert TIME_ZONE.get() == "Asia/Shanghai"

    configure(
        "time_zone = 'UTC'\n[[pools]]\nmatch = 'v100'\nprice = 9\n"
        "[digest]\nday = 'monday'\n[[digest.recipients]]\nto = 'file@example.com'"
    )
    assert (settings_of("v100").price, settings_of("other").price, TIME_ZONE.get()) == (9, 1, "UTC")
    assert [group.to for group in DIGEST.get().recipients] == [("file@example.com",), ("browser@example.com",)]
    assert "set in ciwatch.toml" in browser.open("/settings/pools")
    assert len(browser.page.xpath("//*[@value='remove']")) == 1

    browser.open("/settings/digest")
    assert browser.page.xpath("//select[@name='day']/@disabled")
    browser.press("Save: When", day="sunday", hour="8")
    assert (DIGEST.get().day, DIGEST.get().hour) == ("monday", 8)
    configure("")
    assert (DIGEST.get().day, len(DIGEST.get().recipients)) == ("friday", 1)


def test_a_second_entry_for_one_wandb_project_is_said_to_be_overruled(browser, configure):
    configure("[[wandb]]\nproject = 'lab/trainer'")
    Repository.objects.create(id=1, full_name="acme/trainer", since=ago(1), added_at=ago(1))
    assert "It is overruled" not in browser.add("wandb", project="lab/other", repositories="acme/*")
    assert "It is overruled" in browser.add("wandb", project="lab/trainer", curves="kl")


def test_what_the_file_turns_off_in_a_repository_stays_off(browser, configure):
    configure("[[write_back]]\nrepositories = 'acme/quiet'\npull_request_comments = false\nrerun = false")
    Repository.objects.create(id=1, full_name="acme/quiet", since=ago(1), added_at=ago(1))
    shown = browser.add("write-back", repositories="acme/*, other/*", pull_request_comments="on", nightly_issues="on")
    assert "It is overruled" in shown
    browser.add("reruns", repositories="acme/*", rerun="on")
    browser.add("reruns", repositories="acme/spared")

    def allowed(name):
        repository = Repository(full_name=name)
        entries = write_backs_for(repository)
        comments = any(entry.pull_request_comments for entry in entries)
        return comments, any(entry.nightly_issues for entry in entries), settings_for(repository).rerun

    assert allowed("acme/quiet") == (False, True, False)
    assert allowed("acme/spared") == (True, True, False)
    assert allowed("acme/other") == (True, True, True)


def test_a_new_entry_applies_first_and_can_be_overtaken(browser):
    browser.add("benchmarks", match="older")
    browser.add("benchmarks", match="newer")
    assert [entry.match for entry in BENCHMARKS.get()] == [("newer",), ("older",)]
    browser.press("Move up")
    assert [entry.match for entry in BENCHMARKS.get()] == [("older",), ("newer",)]
    assert "is there already" in browser.add("benchmarks", match="older")


def test_a_form_that_has_lain_open_never_undoes_another_change(browser, client):
    other = Browser(client)
    browser.add("pools", match="a", price="1")
    for each in (browser, other):
        each.open("/settings/pools")
        each.follow("Edit")
    browser.press("Save", price="2")
    assert "changed or removed while this page was open" in other.press("Save", gpus="4")
    assert [(pool.price, pool.gpus) for pool in POOLS.get()] == [(2, None)]

    for each in (browser, other):
        each.open("/settings/policies")
    browser.press("Save: Quarantine", automatic="on")
    assert "changed or removed while this page was open" in other.press("Save: Quarantine", max_tests="3")
    assert (QUARANTINE.get().automatic, QUARANTINE.get().max_tests) == (True, 10)


def test_each_change_is_recorded_as_text(browser):
    name = MARKUP.partition("\x1b")[0]
    browser.add("pools", match="a", name=name, price="1")
    browser.follow("Edit")
    browser.press("Save", price="2.5", gpus="8")
    browser.press("Remove")
    command("token", "create", "chatbot")

    shown = browser.open("/settings/changes")
    assert "GPUs in each runner: not set → 8Price of an hour: 1 → 2.5" in shown
    assert f"Name: {name}" in shown
    assert not any("<img src=x" in page for page in browser.seen)
    assert [(each.text.split()[0], each.author) for each in SettingChange.objects.order_by("id")] == [
        *((verb, NO_LOGIN) for verb in ("Added", "Changed", "Removed")),
        ("Created", "the command line"),
    ]


def test_a_stored_section_that_a_release_refuses_is_named_and_can_be_removed(browser):
    with stored_settings.changing() as row:
        row.sections = {"pools": [{"match": ["a"], "price": -1}], "currency": "¥"}
    assert "pools[1].price" in browser.open("/status")
    assert POOLS.get() == ()
    browser.open("/settings/pools")
    assert "not in force" not in browser.press("Remove")


def test_retention_says_what_would_go_before_anything_does(project, browser):
    for day in (20, 15, 1):
        project.push(ago(day))
    project.sync()
    browser.open("/settings/storage")
    assert "This deletes 2 runs" in browser.press("Save: Retention", runs="10")
    assert "This deletes 1 run " in browser.press("Save and delete", runs="18")  # no longer what was confirmed
    assert RETENTION.get().runs is None

    browser.press("Save and delete")
    Worker().drain(periodic=True)
    assert Run.objects.count() == 2


@pytest.fixture
def failed_job(project):
    lines = ["dataset mount /data is stale", "ips 412", "token=ghp_" + "a1B2" * 9 + " is stale", "KeyError: 'x'"]
    project.push(ago(1), Step("Train", 60, lines, "failure"), labels=("self-hosted", "v100"))
    project.sync()
    return Job.objects.get(log_state=LogState.READ)


def test_a_rule_is_previewed_on_a_stored_log_and_then_applies_to_it(failed_job, project, browser):
    browser.open(f"/jobs/{failed_job.pk}")
    browser.follow("Write a rule")
    assert "It matches 2 lines" in browser.press("Preview", pattern="is stale", category="disk")
    assert "a1B2a1B2" not in browser.reply.text

    shown = browser.press("Preview", pattern=r"mount \S+ is stale", job=failed_job.html_url)
    now, with_rule = shown.partition("The log reads now")[2].split("With this rule")
    assert "KeyError" in now
    assert with_rule.startswith("disk, at line")
    assert RULES.get() == RULES.default
    assert "No log of such a job" in browser.press("Preview", job="9" * 19)

    browser.press("Save")
    Worker(rests=False).drain(periodic=True)
    assert [group["category"] for group in report("failures")["groups"]] == ["disk"]

    browser.open("/settings/lists/metric-rules")
    assert "1 value: log ips = 412" in browser.press("Preview", pattern=r"ips (?P<value>\d+)", metric="ips")


def test_a_worker_uses_what_another_process_stored(failed_job):
    rules = {"cause": [{"pattern": "mount .* stale", "category": "disk"}]}
    StoredSettings.objects.create(revision="elsewhere", sections={"rules": rules})
    enqueue_jobs(Job.objects.all(), Priority.READ)
    Worker().drain()
    assert Job.objects.get().cause.by_rule


def test_a_pool_is_edited_on_its_page_and_leaves_the_others_of_its_entry_alone(failed_job, browser, configure):
    assert "It matches 1 pool: self-hosted,v100" in browser.add("pools", match="*", price="1", gpus="2")
    browser.open("/queue/pool?pool=self-hosted,v100")
    other_tab = Browser(browser.client)
    other_tab.open(browser.path)
    assert browser.press("Save", name="V100", price="12").startswith("V100")
    assert "changed or removed while this page was open" in other_tab.press("Save", price="13")
    assert (settings_of("self-hosted,v100").gpus, settings_of("other").price) == (2, 1)

    browser.press("Save", price="14")
    assert [pool.price for pool in POOLS.get()] == [14, 1]

    configure("[[pools]]\nmatch = '*v100'\nname = 'V100'")
    assert "matches this pool, and wins" in browser.press("Save", price="15")
    assert browser.open("/settings/pools").count("It is overruled") == 2
    assert "are set in ciwatch.toml" in browser.open("/queue/pool?pool=V100")


def test_a_threshold_set_on_a_series_judges_its_stored_points(project, browser):
    for day in range(3):
        files = {"results": {"r.json": b'[{"name": "step [a,b]", "unit": "ms", "value": 10}]'}}
        project.night(day, files=files)
    project.sync()
    browser.open(f"/benchmarks/{Series.objects.get().pk}")
    browser.follow("Thresholds")
    assert "It matches 1 series" in browser.press("Save", at_most="0.005")
    Worker(rests=False).drain(periodic=True)
    assert [finding["kind"] for finding in report("findings")["findings"]] == ["benchmark"]

    browser.follow("Thresholds")
    browser.press("Save", at_most="20")
    assert [entry.at_most for entry in BENCHMARKS.get()] == [20]
