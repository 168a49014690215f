"""Single lines worth keeping: metrics, markers and links."""

import re
from functools import partial

from ingest.parsers.benchmarks.flat import trainer_metrics
from ingest.parsers.logs.rules import MetricRule, Rule, Rules, built_in
from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.types import Link, Marker, MarkerKind, Metric
from ingest.parsers.units import number

MAX_METRICS, MAX_MARKERS, MAX_LINKS = 20_000, 100, 500
_LINK = re.compile(r"\s*([^\s:]{1,200}): (https?://\S+)$")
_TRAINER_ROW = re.compile(r"\s+(\w+) += +(\S+)$")


class NoticeReader:
    def __init__(self, log: Log, rules: Rules) -> None:
        self.log = log
        self.metrics: list[Metric] = []
        self.markers: list[Marker] = []
        self.links: list[Link] = []
        self.artifact_ids: list[int] = []
        self.triggers: list[Trigger] = [
            *((rule.pattern, partial(self._untested, rule)) for rule in (*rules.untested, *built_in().untested)),
            *((rule.pattern, partial(self._metric, rule)) for rule in rules.metric),
            (r"^Submitted batch job \d", partial(self._mark, MarkerKind.SUBMITTED)),
            (r"\*\*\* \w+ metrics \*\*\*", self._trainer_block),
            (r"^\{'train_runtime': ", self._trainer_dict),
            (r"[^ :]: https?://", self._link),
            (r"Artifact ID (is )?\d", self._uploaded),
        ]

    def _mark(self, kind: MarkerKind, text: str) -> None:
        if len(self.markers) < MAX_MARKERS:
            self.markers.append(Marker(kind, text.strip()[:200], self.log.number))

    def _untested(self, rule: Rule, text: str) -> None:
        if not text.startswith("+") and rule.search(text):  # `set -x` prints commands with a plus
            self._mark(MarkerKind.UNTESTED, text)

    def _keep(self, metrics: list[Metric]) -> None:
        for metric in metrics[: MAX_METRICS - len(self.metrics)]:
            metric.line = self.log.number
            self.metrics.append(metric)

    def _metric(self, rule: MetricRule, text: str) -> None:
        if not (match := rule.search(text)):
            return
        groups = {name: value for name, value in match.groupdict().items() if value}
        if (value := number(groups.pop("value", "").replace(",", ""))) is not None:
            names = [groups.pop(name, getattr(rule, name)) for name in ("benchmark", "metric", "unit")]
            self._keep([Metric(names[0], names[1], value, names[2], rule.better, parameters=groups)])

    def _trainer_block(self, _title: str) -> None:
        values: dict[str, object] = {}
        for line in self.log.after(60):
            if not (row := _TRAINER_ROW.search(line)):
                break
            clock = re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", row[2])
            values[row[1]] = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3]) if clock else row[2]
        self._keep(trainer_metrics(values))

    def _trainer_dict(self, text: str) -> None:
        self._keep(trainer_metrics(dict(re.findall(r"'(\w+)': '?([\w.+-]+)", text))))

    def _uploaded(self, text: str) -> None:
        if (match := re.search(r"Artifact ID (?:is )?(\d{1,18})", text)) and len(self.artifact_ids) < MAX_LINKS:
            self.artifact_ids.append(int(match[1]))

    def _link(self, text: str) -> None:
        match = _LINK.match(text)
        if match and len(self.links) < MAX_LINKS and match[2].partition("?")[0].endswith("/" + match[1].split("/")[-1]):
            if not match[2].endswith("*"):  # what a shell prints for an empty folder
                self.links.append(Link(match[1], match[2], self.log.number))
