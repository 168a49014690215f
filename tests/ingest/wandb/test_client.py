import json
import math
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from ciwatch.demo.answers import Answer
from ciwatch.demo.training import SimulatedRun
from ciwatch.demo.wandb_server import SimulatedWandb, error
from ingest.errors import Unavailable, UserError
from ingest.wandb import client, contents
from ingest.wandb.config import run_url
from tests.support.training import PROJECT

KEY = "simulated-" + "0" * 40


@pytest.fixture
def server(wandb):
    for number in range(6):
        curves = {"loss": [1 / (1 + step) for step in range(700)], "kl": [1.0, math.nan]}
        began = datetime(2026, 1, 1 + number, tzinfo=UTC)
        tags = ["even"] if number % 2 == 0 else []
        wandb.runs.append(SimulatedRun(PROJECT, f"r{number}", began, timedelta(hours=1), {"seed": 4}, curves, tags))
    return wandb


@pytest.mark.parametrize(
    ("answer", "raised", "words"),
    [
        (Answer(401, {}), UserError, "refused WANDB_API_KEY"),
        (Answer(404, b""), UserError, "check that WANDB_BASE_URL"),
        (Answer(502, b""), Unavailable, "answered 502"),
        (Answer(429, b"", {"Retry-After": "soon"}), client.RateLimited, "limiting"),
        (error("rate limit exceeded"), client.RateLimited, "limiting"),
        (error("permission denied"), UserError, "may read it"),
        (Answer(200, {"data": {"project": None}}), UserError, "no project lab/trainer"),
        (error(f"no use for {KEY}\0\x1b[2J"), client.BadAnswer, "no use for ***"),
        (Answer(200, b"<html>Sign in"), client.BadAnswer, "did not answer in JSON"),
        (Answer(200, b"[" * 100_000), client.BadAnswer, "did not answer in JSON"),
        (Answer(200, {"data": {"project": {"run": {"name": 1}}}}), client.BadAnswer, "unknown form"),
        (Answer(200, b" " * (client.MAX_ANSWER_BYTES + 1)), client.BadAnswer, "was not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_names_its_cause_and_never_the_key(server, answer, raised, words):
    server.meddle = lambda *_: answer
    with pytest.raises(raised) as failure:
        client.run(PROJECT, "r1")
    assert type(failure.value) is raised
    assert words in str(failure.value)
    assert server.key not in str(failure.value)
    assert str(failure.value).isprintable()


def test_the_key_goes_to_the_configured_host_alone(server, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login api password from-netrc\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert client.run(PROJECT, "r1").name == "r1"
    assert client.run(PROJECT, "gone") is None

    with SimulatedWandb([]) as elsewhere:
        server.meddle = lambda *_: Answer(307, b"", {"Location": f"{elsewhere.url}/graphql"})
        with pytest.raises(UserError, match="redirects"):
            client.run(PROJECT, "r1")
        assert elsewhere.queries == []

    monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(UserError, match="WANDB_API_KEY is not set"):
        client.run(PROJECT, "r1")
    assert len(server.queries) == 3


# Only the client's reading side: starting a run would start its monitor, which looks for cloud metadata.
READ_WITH_THE_REAL_CLIENT = f"""
import json, wandb
api = wandb.Api()
run = api.run("{PROJECT}/r1")
print(json.dumps({{
    "all": [each.id for each in api.runs("{PROJECT}", order="-created_at")],
    "even": [each.id for each in api.runs("{PROJECT}", {{"tags": {{"$in": ["even"]}}}})],
    "state": run.state,
    "url": run.url,
    "config": run.config,
    "summary": run.summary_metrics,
    "loss": run.history(keys=["loss"], pandas=False),
    "rows": len(run.history(samples=10, pandas=False)),
}}))
"""


@pytest.mark.slow
def test_the_real_client_reads_the_stand_in_as_ciwatch_does(server, tmp_path):
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "WANDB_BASE_URL": server.url,
        "WANDB_API_KEY": server.key,
        "WANDB_ERROR_REPORTING": "false",
    }
    command = [sys.executable, "-c", READ_WITH_THE_REAL_CLIENT]
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    theirs = json.loads(done.stdout)

    first = client.runs(PROJECT, {})
    rest = client.runs(PROJECT, {}, first.next_cursor)
    ours = client.run(PROJECT, "r1")
    assert theirs == {
        "all": [run.name for run in first.runs + rest.runs],
        "even": ["r0", "r2", "r4"],
        "state": ours.state,
        "url": run_url(PROJECT, "r1"),
        "config": {"seed": 4},
        "summary": contents.document_of(ours.summary_metrics),
        "loss": client.history(PROJECT, "r1", ["loss"])["loss"],
        "rows": 10,
    }
    assert (len(theirs["all"]), len(theirs["loss"]), theirs["summary"]["kl"]) == (6, 500, "NaN")
