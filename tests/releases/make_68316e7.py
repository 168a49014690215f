"""Has release 68316e7 write the files in 68316e7/. Run it in a checkout of that release; README.md says how."""

import os
import sys
import tempfile
import zipfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from unittest import mock

import time_machine

HERE = Path(__file__).resolve().parent
OUTPUT = HERE / "68316e7"
scratch = tempfile.TemporaryDirectory()
HOME = Path(scratch.name, "home")

sys.path.insert(0, os.getcwd())
os.environ.clear()
os.environ.update(CIWATCH_HOME=str(HOME), GITHUB_TOKEN="simulated", DJANGO_SETTINGS_MODULE="ciwatch.settings")

import django  # noqa: E402

django.setup()

import history  # noqa: E402
import interface  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from ingest.worker import Worker, tick  # noqa: E402

from ciwatch.demo.routes import Answer  # noqa: E402
from ciwatch.demo.server import SimulatedGitHub  # noqa: E402
from ingest.models import Test, Work  # noqa: E402
from tests.support.stand_ins import Mail, Slack  # noqa: E402


def main():
    (HOME / "ciwatch.toml").write_text(history.SETTINGS)
    OUTPUT.mkdir(exist_ok=True)

    with time_machine.travel(history.FIRST_SYNC) as clock, SimulatedGitHub(history.tell()) as github:
        with Slack() as slack, Mail() as mail:
            os.environ.update(GITHUB_API_URL=github.url, SLACK_WEBHOOK_URL=slack.url, EMAIL_URL=mail.url)
            call_command("sync", history.NAME, "--since", "4d")
            add_what_people_add()

            clock.move_to(history.SLACK_IS_DOWN)
            os.environ["CIWATCH_DIGEST_TO"] = history.READER
            slack.script = [(503, "down", {})] * 100
            mail.refusals = 100
            work_for_a_minute(clock)

            clock.move_to(history.KILLED)
            leave_work_half_done(github)

        call_command("backup", str(OUTPUT / "backup.zip"))
        names = interface.names(Path(scratch.name))

    (OUTPUT / "interface.txt").write_text("".join(f"{name}\n" for name in sorted(names)))
    print("Left in the queue:", dict(Counter(Work.objects.filter(done=False).values_list("kind", flat=True))))
    pack_home()


def add_what_people_add():
    call_command("user", "add", history.USER, "--role", "editor")
    user = User.objects.get()
    user.set_password(history.PASSWORD)
    user.save()

    with mock.patch("secrets.token_urlsafe", return_value=history.TOKEN.removeprefix("ciw_")):
        call_command("token", "create", "slurm", "--scope", "upload")

    test = Test.objects.get(name=history.MUTED_TEST)
    form = {"key": f"test:{test.pk}", "action": "mute", "note": "Until the new driver"}
    assert Client(headers={"Host": "localhost"}).post("/mute", form).status_code == 302


def work_for_a_minute(clock):
    for _ in range(6):
        tick()
        Worker(rests=False).drain()
        clock.shift(timedelta(seconds=10))


def do(kind, pieces):
    worker = Worker(rests=False, only=[kind])
    for _ in range(pieces):
        worker._do(worker.claims.take(analyses_first=False))


def leave_work_half_done(github):
    """Each stage does only a part of what the one before has left it."""
    tick()
    do("poll", 1)
    do("jobs", 7)
    do("artifact", 4)
    do("log", 4)
    do("schedule", 3)
    do("attribute", 2)
    do("read", 3)

    result = [{"name": history.UPLOADED, "unit": "ms", "value": 7}]
    headers = {"Host": "localhost", "Authorization": f"Bearer {history.TOKEN}"}
    path = f"/api/v1/results?repo={history.NAME}&commit=0a1b2c3"
    reply = Client(headers=headers).post(path, result, "application/json")
    assert reply.status_code == 201, reply.text

    github.meddle = lambda _request, _answer: Answer(502, b"Bad gateway")
    do("log", 1)
    github.meddle = lambda _request, _answer: None

    assert Worker(only=["read"]).claims.take(analyses_first=False)  # and its worker is killed
    call_command("repo", "add", history.NAME, "--since", "30d")


def pack_home():
    connection.close()  # which empties the write-ahead log
    with zipfile.ZipFile(OUTPUT / "home.zip", "w", zipfile.ZIP_LZMA) as archive:
        for path in (HOME / "ciwatch.sqlite3", HOME / "ciwatch.toml", *sorted(HOME.glob("raw/**/*.zst"))):
            archive.write(path, path.relative_to(HOME))


main()
