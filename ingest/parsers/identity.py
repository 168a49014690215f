"""When two names mean one test."""


def base_name(test_id: str) -> str:
    """The test without its parameters."""
    if test_id.endswith("]") and not test_id.startswith("["):
        return test_id.partition("[")[0]
    return test_id


def match_key(test_id: str) -> str:
    """Equal for a node id and its JUnit spelling: `a/b.py::C::t[x]` and `a.b.C::t[x]`."""
    base = base_name(test_id)
    parameters = test_id[len(base) :]

    dotted = base.removesuffix(".py")
    for separator in (".py::", "::", "/", "\\"):
        dotted = dotted.replace(separator, ".")
    return dotted + parameters
