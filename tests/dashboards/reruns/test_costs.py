import pytest

from ciwatch.demo.world import Job
from dashboards.reruns.gpus import stated_by
from dashboards.reruns.models import Decision
from tests.support.changes import after, step
from tests.support.reruns import ecc

HOSTED = {"labels": ("ubuntu-latest",), "runner": "GitHub Actions 2"}


@pytest.mark.parametrize(
    ("count", "pools"),
    [
        (8, "8xh100 gpu-8 h100-8gpu linux.aws.h100.8 8x-a100 linux,8-gpu h100x8 gpu8 linux-aarch64-a2b3-8 gpu=8"),
        (4, "a100-x4 linux-aarch64-310p-4 a100-80gb-4gpu self-hosted,h100-p4 4x910b"),
        (2, "iree-w7900x2,linux,x64"),
        (1, "linux-mi325-1gpu-ossci-iree-org"),
        (None, "gpu,x64 a100-80 gpu-t4-4-core cuda-12.1-gpu cuda-8 linux.g5.4xlarge.nvidia.gpu linux-amd64-cpu-8-hk"),
        (None, "ubuntu-22.04-gpu nodai-amdgpu-mi308-x86-64 linux-aarch64-a3-0 gpu-x64 rtx-4090 gfx1100 h100-gpu"),
    ],
)
def test_a_count_that_labels_state(count, pools):
    assert {pool: stated_by(pool) for pool in pools.split()} == dict.fromkeys(pools.split(), count)


def test_the_estimate_is_cautious_and_says_what_it_assumes(story, client):
    def skipped(name):
        return after(lambda at: Job(name, at, [], labels=()), minutes=1)

    def build(name, *lines):
        return step(*lines, name=name, seconds=20, **HOSTED)

    dns = "curl: (6) Could not resolve host: pypi.org"
    big = {"seconds": 7200, "labels": ("8xh100",)}
    story.main(20, build("a"), build("b"), step(name="big (x)", **big), step(name="only-main", **big))
    for hours in (12, 11, 10):
        story.pull(hours, build("b"), skipped("only-main"))
    story.turn_on()
    runs = [
        story.fail(build("a", dns), skipped("big")),
        story.fail(build("b", dns), skipped("only-main")),
        story.fail(ecc(labels=("a100",))),
    ]
    story.wait(2)

    decisions = [Decision.objects.get(run=run.id) for run in runs]
    assert [(each.reason, each.estimate_gpu_s / 3600, each.is_assumed) for each in decisions] == [
        ("budget", 16, False),
        ("infrastructure", 0, False),
        ("infrastructure", 8, True),
    ]
    assert "The limit is 10 GPU-hours in 24 hours. This needs 16.0" in decisions[0].detail
    page = client.get("/reruns").text
    assert "reserved (partly assumed)" in page and "8 GPUs on a GPU runner" in page
