"""The test runners that ciwatch recognises in a log, one module each."""

from ingest.parsers.logs.pytest import PytestReader
from ingest.parsers.logs.runners.cargo import CargoReader
from ingest.parsers.logs.runners.ctest import CTestReader
from ingest.parsers.logs.runners.go import GoReader
from ingest.parsers.logs.runners.googletest import GoogleTestReader
from ingest.parsers.logs.runners.unittest import UnittestReader
from ingest.parsers.logs.sessions import RunnerReader

RUNNERS: tuple[type[RunnerReader], ...] = (
    PytestReader,
    UnittestReader,
    GoogleTestReader,
    CTestReader,
    GoReader,
    CargoReader,
)
