"""What must hold of every kind, key and route in the pipeline's tables."""

from datetime import UTC, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciwatch.pipeline import PIPELINE
from dashboards import kinds as dashboard_kinds
from ingest.work import keys, kinds
from ingest.work.types import Lane, WorkKind
from ingest.work.wiring import Event

IDS = st.integers(1, 2**63 - 1)
KEYS = st.one_of(
    st.builds(keys.JobKey, IDS),
    st.builds(keys.NameKey, st.text(min_size=1)),
    st.builds(keys.PullRequestKey, IDS, IDS),
    st.builds(keys.ScanKey, IDS, IDS, st.sampled_from([None, "2026-06-17T12:00:00Z"])),
    st.builds(keys.PageKey, IDS, IDS, st.none() | st.datetimes(timezones=st.just(UTC))),
    st.builds(keys.StoredUntilKey, IDS, st.datetimes(timezones=st.just(UTC))),
    st.builds(keys.QuestionKey, IDS, st.tuples(st.text(), st.text()), st.builds(keys.Asker, st.none() | IDS)),
)


@given(KEYS)
def test_a_key_is_read_back_as_it_was_written(key):
    assert type(key).parse(str(key)) == key


def test_every_declared_kind_has_one_handler_and_a_name_of_its_own():
    declared = [*vars(kinds).values(), *vars(dashboard_kinds).values()]
    names = [kind.name for kind in PIPELINE.kinds]

    assert {kind for kind in declared if isinstance(kind, WorkKind)} <= set(PIPELINE.kinds)
    assert len(names) == len(set(names))


def test_every_event_leads_to_work_that_has_a_handler():
    assert {route.event for route in PIPELINE.routes} == set(Event.__subclasses__())
    assert {route.kind for route in PIPELINE.routes} <= set(PIPELINE.kinds)


@pytest.mark.parametrize("kind", PIPELINE.kinds, ids=lambda kind: kind.name)
def test_a_kind_has_a_time_limit_and_a_priority_that_workers_look_at(kind):
    assert timedelta() < kind.time_limit <= kinds.VERY_LONG
    assert any(lane.holds(kind.priority) for lane in Lane)
