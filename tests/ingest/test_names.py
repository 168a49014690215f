import random

import pytest

from ingest.names import family, identity, names_accelerator


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("e2e (0c1f7a52be9d4e6b8a3f5d27c9e01b64a7d8f312) / one card (0)", "e2e (…) / one card (0)"),
        ("test (3.12, 9fceb02, shard 2/4)", "test (3.12, …, shard 2/4)"),
        ("wheel_9fceb02_cu128", "wheel_…_cu128"),
        ("torch 2.6.0+git9fceb02", "torch 2.6.0+git…"),
        ("torch 2.6.0.9fceb02", "torch 2.6.0.…"),
        ("v1.2-14-g1234567", "v1.2-14-g…"),
        ("test (runs-on=12345678901/runner=gpu)", "test (runs-on=…/runner=gpu)"),
        ("test (123e4567-e89b-12d3-a456-426614174000)", "test (…)"),
        ("Nightly #1234", "Nightly #…"),
        ("Build #7 on run 4711", "Build #… on run …"),
        ("Preview PR-123", "Preview PR-…"),
    ],
)
def test_an_identity_drops_hashes_and_run_numbers(name, expected):
    assert identity(name) == expected
    assert identity(expected) == expected


@pytest.mark.parametrize(
    "name",
    [
        "test (910b, cu128, gfx1201, v0.19.1)",
        "defaced effaced",
        "nightly (20250131, 2025-01-31, 2.6.0.dev20250131, 202501311200)",
        "Qwen3-235B-A22B deepseek-r1-0528 235ba22b",
        "bench (1048576, 1073741824, 1000000000, 0.000000001)",
        "kernels (fa2bf16, b200bf16, ed25519)",
        "test #2, run 3, build-2204, pr-4, run-128-gpus",
    ],
)
def test_an_identity_keeps_what_only_resembles_them(name):
    assert identity(name) == name


def test_every_full_hash_and_nearly_every_short_one_is_dropped():
    dice = random.Random(1)
    hashes = [dice.randbytes(20).hex() for _ in range(2000)]

    assert {identity(f"test ({sha})") for sha in hashes} == {"test (…)"}
    assert sum(identity(sha[:7]) == "…" for sha in hashes) > 0.95 * len(hashes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unit shard 2/4", "unit *"),
        ("unit 1/2 3 of 4", "unit * *"),
        ("test (default, 2, 5, linux)", "test (default, *, linux)"),
        ("test (1, 2, 8, 4)", "test (*, 8, 4)"),
        ("unit (9fceb02, shard 2)", "unit (…, *)"),
        ("py3.9/3.10", "py3.9/3.10"),
        ("counterpart 2", "counterpart 2"),
        ("测试part 2", "测试part 2"),
    ],
)
def test_a_family_drops_shard_numbers_and_nothing_else(name, expected):
    assert family(name) == expected


@pytest.mark.parametrize(
    "pool",
    ["linux-aarch64-a2-4", "linux-aarch64-a2b3-1", "arm64-a3-16", "linux-310p-1", "910B3", "ascend910b", "npu,x64"],
)
def test_an_ascend_pool_is_an_accelerator_pool(pool):
    assert names_accelerator(pool)


@pytest.mark.parametrize("pool", ["iree-w7900x2,linux", "mi300x8", "a100x4", "910b3x16"])
def test_a_number_of_cards_may_follow_the_model(pool):
    assert names_accelerator(pool)


@pytest.mark.parametrize(
    "pool",
    ["linux-aarch64-a3-0", "linux-310p-image", "azure-a2-4", "linux-aarch64-8", "host-e910b4", "scanner", "input"],
)
def test_a_name_that_only_resembles_one_is_not(pool):
    assert not names_accelerator(pool)
