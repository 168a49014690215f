"""Cobertura XML: line and branch coverage."""

from typing import Any

from ingest.parsers.logs.rules import Rules
from ingest.parsers.types import Better, Metric, Reading
from ingest.parsers.units import number


def read(root: Any, _rules: Rules) -> Reading | None:
    if root.tag != "coverage" or root.get("line-rate") is None:
        return None
    rates = {"lines": root.get("line-rate")}
    if root.get("branches-valid") not in (None, "0"):
        rates["branches"] = root.get("branch-rate")
    metrics = [
        Metric("coverage", name, 100 * rate, "%", Better.HIGHER)
        for name, text in rates.items()
        if (rate := number(text)) is not None
    ]
    return Reading("cobertura", metrics=metrics)
