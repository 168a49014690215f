from collections.abc import Sequence
from datetime import datetime

from dashboards.flaky.report import FlakyTest
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local
from dashboards.kit.scope import link

WORST = 8


def rates(tests: Sequence[FlakyTest]) -> Chart:
    worst = [test for test in tests if test.rate is not None and test.state in ("flaky", "broken")][:WORST] or tests[
        :WORST
    ]
    shares = [100 * (test.rate or 0) for test in worst]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": shares,
        "y": list(range(len(worst))),
        "error_x": {
            "array": [100 * test.rate_high - share for test, share in zip(worst, shares, strict=True)],
            "arrayminus": [share - 100 * test.rate_low for test, share in zip(worst, shares, strict=True)],
            "color": "@muted",
            "thickness": 1,
        },
        "hovertext": [f"{test.failures} of {test.executions}, {test.state}" for test in worst],
        "hoverinfo": "text",
        "customdata": [link("test", test.test_id) for test in worst],
        "marker": {"color": ["@bad" if test.state == "broken" else "@orange" for test in worst]},
    }
    names = [label(test.id.rpartition("::")[2] or test.id, 32) for test in worst]
    layout = {
        "xaxis": axis("Failure rate and its 95% interval", ticksuffix="%", rangemode="tozero"),
        "yaxis": {"autorange": "reversed", "tickvals": list(range(len(worst))), "ticktext": names, "showgrid": False},
    }
    return Chart("Failure rates of the most harmful tests", [trace], layout, 70 + 28 * len(worst))


def durations(by_variant: dict[str, list[tuple[datetime, float, str]]]) -> Chart:
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label(variant, 50),
            "x": [local(at) for at, _, _ in points],
            "y": [round(seconds, 3) for _, seconds, _ in points],
            "hovertext": [words.duration(seconds) for _, seconds, _ in points],
            "hoverinfo": "x+text",
            "customdata": [url for *_, url in points],
            "marker": {"color": colour, "size": 6},
        }
        for (variant, points), colour in zip(by_variant.items(), PALETTE, strict=False)
    ]
    return Chart("How long the test takes when it passes", traces, {"yaxis": axis("Seconds", rangemode="tozero")}, 240)
