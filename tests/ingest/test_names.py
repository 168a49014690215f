import pytest

from ingest.names import family, names_accelerator


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unit shard 2/4", "unit *"),
        ("unit 1/2 3 of 4", "unit * *"),
        ("test (default, 2, 5, linux)", "test (default, *, linux)"),
        ("test (1, 2, 8, 4)", "test (*, 8, 4)"),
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
