from collections.abc import Sequence

from dashboards.flaky.grid import TimedPass
from dashboards.flaky.report import FlakyTest
from dashboards.flaky.rules.terms import State
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local
from dashboards.kit.scope import link

MAX_BARS = 8  # the table above the chart has the rest
BAR_HEIGHT_PX = 28
AXIS_HEIGHT_PX = 70
LEAST_ROWS = 3  # of height; with less, Plotly draws the title of the axis over its ticks
TEST_NAME_LENGTH = 32  # leaves room for the bars on a phone
VARIANT_NAME_LENGTH = 50


def rates(tests: Sequence[FlakyTest]) -> Chart:
    """`tests` come most harmful first."""
    still_failing = [test for test in tests if _still_fails(test)]
    worst = (still_failing or tests)[:MAX_BARS]
    positions = list(range(len(worst)))

    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [_percent(test.rate) for test in worst],
        "y": positions,
        "error_x": {
            "array": [_percent(test.rate_high) - _percent(test.rate) for test in worst],
            "arrayminus": [_percent(test.rate) - _percent(test.rate_low) for test in worst],
            "color": "@muted",
            "thickness": 1,
        },
        "hovertext": [
            f"{test.failures} of {test.executions}, {test.state}; the line is the 95% interval" for test in worst
        ],
        "hoverinfo": "text",
        "customdata": [link("test", test.test_id) for test in worst],
        "marker": {"color": [_colour(test) for test in worst]},
    }
    layout = {
        "xaxis": axis("Failure rate", ticksuffix="%", rangemode="tozero"),
        "yaxis": {
            "autorange": "reversed",
            "tickvals": positions,
            "ticktext": [_short_name(test) for test in worst],
            "showgrid": False,
        },
    }
    height = AXIS_HEIGHT_PX + BAR_HEIGHT_PX * max(len(worst), LEAST_ROWS)
    return Chart("Failure rates of the most harmful tests", [trace], layout, height)


def durations(by_variant: dict[str, list[TimedPass]]) -> Chart:
    """As many variants as there are colours."""
    traces = []
    for variant, colour in zip(by_variant, PALETTE, strict=False):
        passes = by_variant[variant]
        trace = {
            "type": "scatter",
            "mode": "markers",
            "name": label(variant, VARIANT_NAME_LENGTH),
            "x": [local(point.at) for point in passes],
            "y": [round(point.seconds, 3) for point in passes],
            "hovertext": [words.duration(point.seconds) for point in passes],
            "hoverinfo": "x+text",
            "customdata": [point.url for point in passes],
            "marker": {"color": colour, "size": 6},
        }
        traces.append(trace)

    layout = {"yaxis": axis("Seconds", rangemode="tozero")}
    return Chart("How long the test takes when it passes", traces, layout, height=240)


def _still_fails(test: FlakyTest) -> bool:
    return test.rate is not None and test.state in (State.FLAKY, State.BROKEN)


def _percent(share: float | None) -> float:
    return 100 * (share or 0)


def _colour(test: FlakyTest) -> str:
    return "@bad" if test.state == State.BROKEN else "@orange"


def _short_name(test: FlakyTest) -> str:
    _path, _separator, name = test.id.rpartition("::")
    return label(name or test.id, TEST_NAME_LENGTH)
