"""An Ascend or AMD pool counts wherever an NVIDIA pool does."""

import pytest

from ciwatch.demo.output import install_step
from ciwatch.demo.world import Step
from dashboards.kit.scope import Scope
from dashboards.queue.report import headline
from tests.support.accelerators import npu_smi_step, rocm_smi_step
from tests.support.building import ago, report

# Labels that vllm-ascend and IREE use.
ACCELERATOR_LABELS = [
    "linux-aarch64-310p-4",
    "linux-aarch64-a2b3-1",
    "linux-aarch64-a3-16",
    "linux-mi325-1gpu-ossci-iree-org",
    "iree-w7900x2",
    "gfx1201",
]
OTHER_LABELS = ["linux-aarch64-a3-0", "linux-aarch64-310p-image", "linux-amd64-cpu-8-hk"]


def test_labels_make_an_accelerator_pool(project, client):
    for hour, label in enumerate(ACCELERATOR_LABELS + OTHER_LABELS, 1):
        project.push(ago(1, hours=hour), labels=(label,), runner=f"one-job-{hour}")
    project.sync()

    assert {pool["pool"] for pool in report("queue")["pools"] if pool["gpu"]} == set(ACCELERATOR_LABELS)
    assert client.get("/jobs", {"gpu": "True"}).context["table"].total == len(ACCELERATOR_LABELS)


@pytest.mark.parametrize(
    ("listing", "model"),
    [
        (install_step({}, "A100", gpus=4), "A100"),
        (npu_smi_step(chips=4), "Ascend 910B3"),
        (rocm_smi_step(cards=4), "AMD Instinct MI300X"),
    ],
)
def test_a_vendors_table_makes_an_accelerator_pool_everywhere(project, client, listing, model):
    for day in (3, 2):
        project.push(ago(day), listing, labels=("lab",), runner="lab-1", wait_s=20)
    superseded = Step("Test", 1800, conclusion="cancelled")
    project.push(ago(1), superseded, labels=("lab",), runner="lab-1", wait_s=20)
    project.push(ago(4), labels=("plain",), runner="plain-1", wait_s=9000)
    project.sync()

    assert [(pool["pool"], pool["gpu"]) for pool in report("queue")["pools"]] == [("lab", True), ("plain", False)]
    assert [runner["gpu_model"] for runner in report("runners")["runners"]] == [model]

    lost = {loss["kind"]: loss["gpu_s"] for loss in report("waste")["kinds"]}
    assert lost["superseded"] == 4 * 1800

    week = headline(Scope.of({}).last_week())
    assert (week.title.en, week.value) == ("GPU wait, p90", 20)

    assert "When GPU jobs wait" in client.get("/queue").text
    assert "A GPU pool" in client.get("/queue/pool", {"pool": "lab"}).text
    assert client.get("/jobs", {"gpu": "True"}).context["table"].total == 3
