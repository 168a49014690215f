"""When two names mean one test."""

import re

_SEPARATORS = re.compile(r"\.py(?=::|$)|::|[/\\]")


def base_name(test_id: str) -> str:
    """The test without its parameters."""
    return test_id.partition("[")[0] if test_id.endswith("]") and not test_id.startswith("[") else test_id


def match_key(test_id: str) -> str:
    """Equal for a node id and its JUnit spelling: `a/b.py::C::t[x]` and `a.b.C::t[x]`."""
    base = base_name(test_id)
    return _SEPARATORS.sub(lambda part: "" if part[0] == ".py" else ".", base) + test_id[len(base) :]
