"""Against a real S3 server. Its clock is the real one, so these runs are dated by that."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from ciwatch.demo.output import Case, junit
from ingest.errors import UserError
from ingest.models import Job, SourceFile, Work
from ingest.storage import raw
from tests.support.building import command, suite


@pytest.fixture
def clock():
    with time_machine.travel(datetime.now(UTC)) as traveller:
        yield traveller


@pytest.fixture
def bucket(s3_server, monkeypatch):
    for name, value in s3_server.KEYS.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()


def earlier(**span):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**span)


def test_files_are_found_by_key_redacted_and_looked_for_again(project, configure, s3_server, bucket, clock):
    configure(f"[[buckets]]\n{s3_server.settings(bucket)}keys = 'PR/{{pr}}/{{sha}}/logs/'")
    run = project.pull(earlier(minutes=9))
    prefix = f"PR/101/{run.sha}/logs"
    s3_server.client.put_object(Bucket=bucket, Key=f"{prefix}/case", Body=b"export HF_TOKEN=hf_" + b"Zq" * 15)
    s3_server.client.put_object(Bucket=bucket, Key="PR/999/other/logs/r.xml", Body=junit([Case("t.py::other")]))
    project.sync()
    with raw.opened(SourceFile.objects.get().raw_key) as stored:
        assert stored.read() == b"export HF_TOKEN=***"
    s3_server.client.put_object(Bucket=bucket, Key=f"{prefix}/late.xml", Body=junit([Case("t.py::a")]))
    clock.shift(timedelta(minutes=6))
    project.sync()
    assert Job.objects.get().tests_run == 1
    assert Work.objects.get(kind="bucket").due_at > datetime.now(UTC)


def test_an_anonymous_bucket_by_date(project, configure, s3_server, bucket):
    configure(
        f"[[buckets]]\nbucket = '{bucket}'\nendpoint = '{s3_server.url}'\nanonymous = true\nkeys = 'schedule/{{date}}/'"
    )
    run = project.push(earlier(minutes=9))
    s3_server.client.put_object(
        Bucket=bucket, Key=f"schedule/{run.created:%Y%m%d}/r.xml", Body=junit([Case("t.py::a")]), ACL="public-read"
    )
    project.sync()
    assert Job.objects.get().tests_run == 1


def test_a_wrong_bucket_is_named_and_the_rest_is_stored(project, configure, s3_server, bucket):
    configure(f"[[buckets]]\n{s3_server.settings('no-such-bucket')}keys = '{{sha}}/'")
    project.push(earlier(minutes=9), suite())
    with pytest.raises(UserError, match="no-such-bucket answered NoSuchBucket"):
        project.sync()
    assert Job.objects.get().tests_run == 4


def test_raw_logs_can_live_in_a_bucket(project, configure, s3_server, bucket, home, client):
    configure(f"[raw_store]\n{s3_server.settings(bucket)}")
    project.push(earlier(minutes=9), suite())
    project.sync()
    command("reparse")
    assert not (home / "raw").exists()
    assert "4 passed in" in client.get(f"/jobs/{Job.objects.get().pk}/log").text


def test_a_key_with_too_many_objects_says_so(project, configure, s3_server, bucket, monkeypatch):
    monkeypatch.setattr("ingest.collect.buckets.MAX_MEMBERS", 2)
    configure(f"[[buckets]]\n{s3_server.settings(bucket)}keys = '{{sha}}/'")
    run = project.push(earlier(minutes=9))
    for name in "abc":
        s3_server.client.put_object(Bucket=bucket, Key=f"{run.sha}/{name}.xml", Body=junit([Case(f"t.py::{name}")]))
    project.sync()
    assert Job.objects.get().tests_run == 2
    assert SourceFile.objects.get(stored=False).problems == [
        "Only the first 2 objects under this key were read; give narrower keys."
    ]
