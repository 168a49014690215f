"""A plugin: the order in which a parallel run hands out its files, so that no processor idles.

The longest goes first. Beside it go the files that spend much of their time waiting for other processes, and then the
other slow ones. The run ends on small files, so that the workers finish together.
"""

from collections import Counter

import pytest

FIRST = ("tests/whole/test_postgresql.py", "tests/whole/")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):  # not a parallel run
        return
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    sizes = Counter(item.path for item in items)

    def place(item):
        is_slow = item.path in slow_files
        is_first = [is_slow and item.nodeid.startswith(prefix) for prefix in FIRST]
        return *is_first, is_slow, sizes[item.path]

    items.sort(key=place, reverse=True)  # which keeps the order within a file
