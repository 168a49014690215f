"""Single lines and short blocks worth keeping: metrics, markers and links."""

from functools import partial

from ingest.parsers.benchmarks.flat import trainer_metrics
from ingest.parsers.logs.kept import Kept
from ingest.parsers.logs.rules import MetricRule, Rule, Rules, built_in
from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.numerals import numeral
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Link, Marker, MarkerKind, Metric
from ingest.parsers.units import number

MAX_MARKERS = 100
MAX_LINKS = 500
MAX_ARTIFACT_IDS = 1000  # GitHub allows a job 500 artifacts, and its action prints each id twice
MAX_MARKER_CHARACTERS = 200
MAX_TRAINER_ROWS = 60  # its block has a row for each metric, and rarely more than twenty

_LINK = Pattern(r"\s*([^\s:]{1,200}): (https?://\S+)$")
_ARTIFACT_ID = Pattern(r"Artifact ID (?:is )?(\d{1,18})")
_TRAINER_ROW = Pattern(r"\s([\pL\pN_]+) += +(\S+)$")
_TRAINER_ITEM = Pattern(r"'([\pL\pN_]+)': '?([\w.+-]+)")
_CLOCK = Pattern(r"(\d{1,9}):(\d\d):(\d\d(?:\.\d+)?)")


class NoticeReader:
    def __init__(self, log: Log, rules: Rules, metrics: Kept[Metric]) -> None:
        self.log = log
        self.rules = rules
        self.metrics = metrics
        self.markers: list[Marker] = []
        self.links = Kept[Link]("links to files", MAX_LINKS, log.problems)
        self.artifact_ids = Kept[int]("uploads of artifacts", MAX_ARTIFACT_IDS, log.problems)

    @property
    def triggers(self) -> list[Trigger]:
        triggers: list[Trigger] = []
        for rule in (*self.rules.untested, *built_in().untested):
            triggers.append((rule.pattern, partial(self._untested, rule)))
        for metric_rule in self.rules.metric:
            triggers.append((metric_rule.pattern, partial(self._metric, metric_rule)))
        triggers += [
            (r"^Submitted batch job \d", partial(self._mark, MarkerKind.SUBMITTED)),
            (r"\*\*\* \w+ metrics \*\*\*", self._trainer_block),
            (r"^\{'train_runtime': ", self._trainer_dict),
            (r"[^ :]: https?://", self._link),
            (r"Artifact ID (is )?\d", self._uploaded),
        ]
        return triggers

    def _mark(self, kind: MarkerKind, text: str) -> None:
        if len(self.markers) < MAX_MARKERS:
            self.markers.append(Marker(kind, text.strip()[:MAX_MARKER_CHARACTERS], self.log.number))

    def _untested(self, rule: Rule, text: str) -> None:
        is_command = text.startswith("+")  # as `set -x` prints it
        if not is_command and rule.search(text):
            self._mark(MarkerKind.UNTESTED, text)

    def _keep(self, metrics: list[Metric]) -> None:
        for metric in metrics:
            metric.line = self.log.number
            self.metrics.add(metric)

    def _metric(self, rule: MetricRule, text: str) -> None:
        if self.metrics.has_overflowed:
            return
        match = rule.search(text)
        if not match:
            return

        groups = {name: value for name, value in match.groupdict().items() if value}
        value = numeral(groups.pop("value", "").strip(" ,")).value()
        if value is None:
            return

        benchmark = groups.pop("benchmark", rule.benchmark)
        name = groups.pop("metric", rule.metric)
        unit = groups.pop("unit", rule.unit)
        self._keep([Metric(benchmark, name, value, unit, rule.better, parameters=groups)])

    def _trainer_block(self, _title: str) -> None:
        if self.metrics.has_overflowed:
            return
        values = {}
        for line in self.log.after(MAX_TRAINER_ROWS):
            row = _TRAINER_ROW.search(line)
            if not row:
                break
            name, text = row.groups()
            values[name] = _trainer_value(text)
        self._keep(trainer_metrics(values))

    def _trainer_dict(self, text: str) -> None:
        if self.metrics.has_overflowed:
            return
        values = {item[1]: item[2] for item in _TRAINER_ITEM.finditer(text)}
        self._keep(trainer_metrics(values))

    def _uploaded(self, text: str) -> None:
        match = _ARTIFACT_ID.search(text)
        if match:
            self.artifact_ids.add(int(match[1]))

    def _link(self, text: str) -> None:
        """A file's name, and an address that ends in that name."""
        label, _, address = text.partition(": ")
        file_name = label.strip().rpartition("/")[2]
        if not address.partition("?")[0].endswith(f"/{file_name}"):
            return
        if address.endswith("*"):  # what a shell prints for an empty folder
            return

        match = _LINK.match(text)
        if match:
            name, url = match.groups()
            self.links.add(Link(name, url, self.log.number))


def _trainer_value(text: str) -> float | None:
    """Trainer prints a run time as `0:01:23.45`."""
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return number(text)

    hours, minutes, seconds = clock.groups()
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
