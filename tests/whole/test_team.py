import psycopg
import pytest

from bench import faults
from tests.support.processes import Installation
from tests.support.servers import until

pytestmark = pytest.mark.slow
ADD_REPOSITORY = """
from django.utils import timezone
Repository.objects.create(id=1, full_name="acme/shop", since=timezone.now(), added_at=timezone.now())
"""
LIST_WORKFLOW = """
from ingest.github import listed_rows
row = {"id": 7, "name": "Nightly", "path": "nightly.yml", "state": "disabled_manually"}
listed_rows.workflows(Repository.objects.get(), {"workflows": [row]})
"""


def test_a_short_fault_run(tmp_path, postgres, redis):
    assert faults.run(tmp_path, postgres, redis, runs=30, rounds=1) == []


def test_a_workflow_is_listed_while_a_poll_is_adding_it(tmp_path, postgres):
    url = postgres.new_database()
    with Installation(tmp_path, DATABASE_URL=url) as ciwatch, psycopg.connect(url) as poll:
        ciwatch.run("repo", "list")  # makes the tables
        ciwatch.run("shell", "-c", ADD_REPOSITORY)
        poll.execute("INSERT INTO ingest_workflow (id, repository_id, name, path, state) VALUES (7, 1, '', '', '')")

        scan = ciwatch.start("shell", "-c", LIST_WORKFLOW)
        until(lambda: poll.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
        poll.commit()

        assert scan.wait() == 0, ciwatch.output.read_text()
        assert poll.execute("SELECT name, state FROM ingest_workflow").fetchall() == [("Nightly", "disabled_manually")]
