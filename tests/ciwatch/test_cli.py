import gzip
import json
import re
import socket

import pytest
from django.core.management import get_commands, load_command_class

from ciwatch.cli import HELP
from tests.support.building import suite
from tests.support.processes import Installation


@pytest.fixture
def ciwatch(tmp_path):
    return Installation(tmp_path)


def test_the_overview_lists_every_command_and_each_explains_itself():
    for name in (name for name, app in get_commands().items() if app == "ciwatch"):
        assert re.search(rf"^  (\w+, )*{name}\b", HELP, re.MULTILINE)
        assert len(load_command_class("ciwatch", name).create_parser("ciwatch", name).description) > 30


@pytest.mark.parametrize(
    ("arguments", "variables", "cure"),
    [
        ("up a/b", {"GITHUB_TOKEN": "", "PATH": ""}, "set GITHUB_TOKEN"),
        ("up a/b --since soon", {}, "give days"),
        ("sinc", {}, "did you mean sync"),
        ("sync", {"DATABASE_URL": "mysql://root:hunter2@db/x"}, "set it to postgres://USER:PASSWORD@HOST/NAME"),
        ("web", {"CIWATCH_GITHUB_CLIENT_ID": "x", "CIWATCH_GITHUB_CLIENT_SECRET": "hunter2"}, "set CIWATCH_GITHUB_ORG"),
        ("detect missing.csv", {}, "check the path"),
    ],
)
def test_a_mistake_is_one_sentence_with_its_cure(ciwatch, arguments, variables, cure):
    port = ["--port", ciwatch.port] if arguments.startswith("up") else []
    done = ciwatch.run(*arguments.split(), *port, check=False, **variables)
    assert (done.returncode, done.stdout, done.stderr.count("\n"), "hunter2" in done.stderr) == (1, "", 1, False)
    assert cure in done.stderr


def test_a_busy_port(ciwatch):
    with socket.create_server(("127.0.0.1", ciwatch.port)):
        assert ciwatch.run("up", "--port", ciwatch.port, check=False).stderr.endswith("choose another with --port.\n")


def test_inspect_goes_on_past_a_bad_file_and_needs_no_database(ciwatch):
    (ciwatch.home / "job.log.gz").write_bytes(
        gzip.compress("\n".join(suite({"test_b": "KeyError: \x1b]0;title\x07"}).lines).encode())
    )
    done = ciwatch.run("inspect", "missing.xml", "job.log.gz", "--conclusion", "failure", "--json", check=False)
    missing, log = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, len(missing["problems"]), log["cause"]["category"]) == (1, 1, "test")
    assert log["sessions"][0]["counts"] == {
        "passed": 3,
        "failed": 1,
        "error": 0,
        "skipped": 0,
        "xfailed": 0,
        "xpassed": 0,
        "rerun": 0,
    }
    assert not re.search("[\x1b\x07]", ciwatch.run("inspect", "job.log.gz").stdout)
    assert not list(ciwatch.home.glob("*.sqlite3"))


def test_inspect_hides_a_token_in_a_tests_name(ciwatch):
    token = "ghp_" + "a1B2c3" * 6
    log = "\n".join(suite({"test_b": "KeyError"}).lines)
    (ciwatch.home / "job.log").write_text(log.replace("test_b", f"test_login[{token}]"))

    printed = ciwatch.run("inspect", "job.log", "--json").stdout

    assert "test_login[***" in printed
    assert token not in printed


def test_inspect_sets_aside_what_passing_logs_print_and_hides_secrets(ciwatch):
    key = "e3b0" + "c44298fc1c" * 3 + "149afb"
    (ciwatch.home / "one.log").write_text("ERROR: the cache is cold\n")
    (ciwatch.home / "other.log.gz").write_bytes(gzip.compress(b"fatal: no tag matches\n"))
    (ciwatch.home / "job.log").write_text(
        f"ERROR: the cache is cold\nlogged out with WANDB_API_KEY={key}\nfatal: no tag matches\n"
    )
    arguments = ["inspect", "job.log", "--conclusion", "failure", "--baseline", "one.log", "--baseline", "other.log.gz"]

    as_json = ciwatch.run(*arguments, "--json").stdout
    assert json.loads(as_json)["cause"]["evidence"] == [2]
    assert key not in as_json + ciwatch.run(*arguments).stdout
    assert "check the path" in ciwatch.run(*arguments, "--baseline", "gone.log", check=False).stderr


def test_detect_goes_on_past_a_bad_line(ciwatch):
    (ciwatch.home / "s.jsonl").write_text(
        '{"id": "a", "values": "no"}\n' + json.dumps({"id": "b", "values": [1] * 9 + [2] * 3})
    )
    done = ciwatch.run("detect", "s.jsonl", "--json", check=False)
    assert (done.returncode, json.loads(done.stdout)) == (1, {"id": "b", "changes": [9]})


def test_detect_takes_a_bare_list_of_numbers(ciwatch):
    (ciwatch.home / "s.json").write_text(json.dumps([1] * 9 + [None] + [2] * 3, indent=2))
    assert json.loads(ciwatch.run("detect", "s.json", "--json").stdout)["changes"] == [10]


def test_a_terminal_that_lacks_a_letter_gets_its_escape(ciwatch, tmp_path):
    (tmp_path / "bench.csv").write_text("name,time (s)\nZoë,0.2\n", encoding="utf-8")
    assert "Zo\\xeb" in ciwatch.run("inspect", "bench.csv", PYTHONIOENCODING="ascii").stdout
