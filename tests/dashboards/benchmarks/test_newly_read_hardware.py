"""A newer reader finds the machine's model in logs where an older one found none."""

from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest

from ciwatch.config import Retention
from ciwatch.demo.output import install_step
from ciwatch.operations.retention import prune
from ingest.parsers.logs.accelerators import AcceleratorReader
from tests.support.accelerators import npu_smi_step, rocm_smi_step
from tests.support.benchmarks import measured, titles
from tests.support.building import NOW, command, report


@contextmanager
def older_reader():
    with patch.object(AcceleratorReader, "_npu_smi"), patch.object(AcceleratorReader, "_rocm_smi"):
        yield


def histories():
    return {series["name"]: series["points"] for series in report("benchmarks")["series"]}


@pytest.mark.parametrize("listing", [npu_smi_step(), rocm_smi_step()])
def test_a_series_stays_whole_with_its_mute_though_its_older_logs_are_gone(project, client, listing):
    measured(project, *[10] * 12, *[11] * 3, steps=[listing])
    with older_reader():
        project.sync()
    (finding,) = report("findings")["findings"]
    client.post("/mute", {"key": finding["key"], "action": "acknowledge", "note": "intended"})
    assert prune(Retention(logs=5))["logs"] == 9
    before = report("benchmarks")["series"]

    for _ in range(2):
        command("reparse")
        assert report("benchmarks")["series"] == before

    measured(project, 11, last_day=-1, steps=[listing])
    project.sync(at=NOW + timedelta(days=1))
    assert histories() == {"prefill": 16}
    assert titles() == []


def test_a_job_that_was_read_before_the_old_ones_joins_them(project):
    measured(project, 10, 10, 10, steps=[npu_smi_step()])
    with older_reader():
        project.sync()
    measured(project, 10, last_day=-1, steps=[npu_smi_step()])
    project.sync(at=NOW + timedelta(days=1))
    assert histories() == {"prefill": 3, "prefill (Ascend 910B3)": 1}

    command("reparse")
    assert histories() == {"prefill": 4}


def test_other_hardware_still_has_a_series_of_its_own(project):
    measured(project, 10, 10, 10, last_day=2, steps=[npu_smi_step()])
    measured(project, 30, 30, steps=[install_step({}, "T4")])
    with older_reader():
        project.sync()
    command("reparse")

    measured(project, 50, last_day=-1, steps=[npu_smi_step(model="310P3")])
    project.sync(at=NOW + timedelta(days=1))
    assert histories() == {"prefill": 3, "prefill (T4)": 2, "prefill (Ascend 310P3)": 1}


def test_a_stray_point_joins_the_longer_history_of_its_hardware(project):
    measured(project, 10, steps=[npu_smi_step()])
    with older_reader():
        project.sync()
    measured(project, 10, 10, 10, last_day=-3, steps=[npu_smi_step()])
    project.sync(at=NOW + timedelta(days=3))

    command("reparse")
    assert histories() == {"prefill (Ascend 910B3)": 4}
