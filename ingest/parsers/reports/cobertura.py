"""Cobertura XML: line and branch coverage."""

from ingest.parsers.documents import Element
from ingest.parsers.logs.rules import Rules
from ingest.parsers.types import Better, Metric, Reading
from ingest.parsers.units import number


def read(root: Element, _rules: Rules) -> Reading | None:
    if root.tag != "coverage" or root.get("line-rate") is None:
        return None

    rates = {"lines": root.get("line-rate")}
    if root.get("branches-valid") not in (None, "0"):
        rates["branches"] = root.get("branch-rate")

    metrics = []
    for name, text in rates.items():
        rate = number(text)
        if rate is not None:
            metrics.append(Metric("coverage", name, 100 * rate, "%", Better.HIGHER))
    return Reading("cobertura", metrics=metrics)
