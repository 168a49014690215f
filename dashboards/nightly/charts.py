from collections import Counter
from collections.abc import Sequence

from dashboards.config import zone
from dashboards.kit.charts import Chart, axis
from dashboards.nightly.report import Nightly
from dashboards.verdicts.rules import Verdict

_LOOKS = {
    Verdict.PASSED: ("@good", ""),
    Verdict.FAILED: ("@bad", "x"),
    Verdict.HUNG: ("@purple", "/"),
    Verdict.STARVED: ("@pink", "\\"),
    Verdict.UNTESTED: ("@warn", "."),
    Verdict.MISSED: ("@muted", "-"),
    Verdict.SUPERSEDED: ("@line", ""),
    Verdict.RUNNING: ("@accent", "|"),
}


def verdicts_by_day(nightlies: Sequence[Nightly]) -> Chart:
    traces = []
    for verdict, (colour, shape) in _LOOKS.items():
        days = Counter(
            night.due.astimezone(zone()).date()
            for each in nightlies
            for night in each.nights
            if night.verdict == verdict
        )
        if days:
            marker = {
                "opacity": 0.45 if verdict == Verdict.PASSED else 1,
                "color": colour,
                "pattern": {"shape": shape, "size": 6, "fillmode": "overlay", "fgopacity": 0.35},
            }
            traces.append(
                {"type": "bar", "name": verdict.value, "x": list(days), "y": list(days.values()), "marker": marker}
            )
    return Chart(
        "Verdicts for each day", traces, {"barmode": "stack", "xaxis": {"type": "date"}, "yaxis": axis("Nights")}, 220
    )
