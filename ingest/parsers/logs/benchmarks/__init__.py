"""The results that benchmark tools print, which need no rule."""

from collections.abc import Sequence

from ingest.parsers.logs.benchmarks.announcements import Announcements
from ingest.parsers.logs.benchmarks.google_benchmark import GoogleBenchmarkReader
from ingest.parsers.logs.benchmarks.lm_eval import LmEvalReader
from ingest.parsers.logs.benchmarks.offline import OfflineReader
from ingest.parsers.logs.benchmarks.place import Place
from ingest.parsers.logs.benchmarks.pytest_benchmark import PytestBenchmarkReader
from ingest.parsers.logs.benchmarks.results import Results
from ingest.parsers.logs.benchmarks.serving import ServingReader
from ingest.parsers.logs.benchmarks.training import TrainingReader
from ingest.parsers.logs.causes.steps import StepReader
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import RunnerReader
from ingest.parsers.types import Metric


class BenchmarkReaders:
    def __init__(self, steps: StepReader, runners: Sequence[RunnerReader]) -> None:
        self.place = Place(steps, runners)
        self.results = Results(steps.log.problems)
        self.announcements = Announcements(self.place, self.results)
        self.readers = (
            ServingReader(self.place, self.results, self.announcements),
            OfflineReader(self.place, self.results, self.announcements),
            LmEvalReader(self.place, self.results),
            TrainingReader(self.place, self.results),
            PytestBenchmarkReader(self.place, self.results),
            GoogleBenchmarkReader(self.place, self.results),
        )

    @property
    def triggers(self) -> list[Trigger]:
        triggers = self.place.triggers + self.announcements.triggers
        for reader in self.readers:
            triggers += reader.triggers
        return triggers

    def finish(self) -> list[Metric]:
        self.announcements.finish()
        for reader in self.readers:
            reader.finish()
        return self.results.metrics()
