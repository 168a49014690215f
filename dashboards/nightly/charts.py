"""The chart under the nightlies' board."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from dashboards.config import zone
from dashboards.kit.charts import Chart, axis
from dashboards.nightly.stored import StoredNight
from dashboards.verdicts.types import Verdict

HEIGHT = 220  # pixels


class _Look(NamedTuple):
    colour: str
    hatching: str = ""  # so that colour is never the only sign
    opacity: float = 1


# From the bottom of a bar to its top.
_LOOKS = {
    Verdict.PASSED: _Look("@good", opacity=0.45),  # pale, so that trouble stands out
    Verdict.FAILED: _Look("@bad", "x"),
    Verdict.HUNG: _Look("@purple", "/"),
    Verdict.STARVED: _Look("@pink", "\\"),
    Verdict.UNTESTED: _Look("@warn", "."),
    Verdict.MISSED: _Look("@muted", "-"),
    Verdict.SUPERSEDED: _Look("@line"),
    Verdict.RUNNING: _Look("@accent", "|"),
}


def verdicts_by_day(nights: Sequence[StoredNight]) -> Chart:
    time_zone = zone()
    counts: dict[Verdict, Counter[date]] = defaultdict(Counter)
    for night in nights:
        day = night.due.astimezone(time_zone).date()
        counts[night.verdict][day] += 1

    traces = [_bars(verdict, counts[verdict]) for verdict in _LOOKS if verdict in counts]
    layout = {"barmode": "stack", "xaxis": {"type": "date"}, "yaxis": axis("Nights")}
    return Chart("Verdicts for each day", traces, layout, HEIGHT)


def _bars(verdict: Verdict, nights_by_day: Counter[date]) -> dict[str, object]:
    look = _LOOKS[verdict]
    return {
        "type": "bar",
        "name": verdict.value,
        "x": list(nights_by_day),
        "y": list(nights_by_day.values()),
        "marker": {
            "opacity": look.opacity,
            "color": look.colour,
            "pattern": {"shape": look.hatching, "size": 6, "fillmode": "overlay", "fgopacity": 0.35},
        },
    }
