import time

import pytest


@pytest.mark.parametrize("text", ["two words", "a (b)"])
def test_split(benchmark, text):
    benchmark(text.split)


def test_sleep(benchmark):
    benchmark.pedantic(time.sleep, (0.002,), rounds=3)


class TestSum:
    @pytest.mark.benchmark(group="sums")
    def test_range(self, benchmark):
        benchmark(sum, range(1000))
