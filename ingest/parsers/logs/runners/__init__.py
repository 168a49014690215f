"""The test runners that ciwatch recognises in a log, one module each."""

from ingest.parsers.logs.pytest import PytestReader
from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.bazel import BazelReader
from ingest.parsers.logs.runners.cargo import CargoReader
from ingest.parsers.logs.runners.ctest import CTestReader
from ingest.parsers.logs.runners.dart import DartReader
from ingest.parsers.logs.runners.dispatch import Dispatcher
from ingest.parsers.logs.runners.dotnet import DotnetReader
from ingest.parsers.logs.runners.go import GoReader
from ingest.parsers.logs.runners.googletest import GoogleTestReader
from ingest.parsers.logs.runners.gradle import GradleReader
from ingest.parsers.logs.runners.jest import JestReader
from ingest.parsers.logs.runners.mocha import MochaReader
from ingest.parsers.logs.runners.nextest import NextestReader
from ingest.parsers.logs.runners.node import NodeReader
from ingest.parsers.logs.runners.phpunit import PHPUnitReader
from ingest.parsers.logs.runners.playwright import PlaywrightReader
from ingest.parsers.logs.runners.rspec import RSpecReader
from ingest.parsers.logs.runners.surefire import SurefireReader
from ingest.parsers.logs.runners.unittest import UnittestReader
from ingest.parsers.logs.runners.vitest import VitestReader
from ingest.parsers.logs.sessions import RunnerReader, Sessions

RUNNERS: tuple[type[LineReader], ...] = (
    UnittestReader,
    GoogleTestReader,
    CTestReader,
    GoReader,
    CargoReader,
    NextestReader,
    JestReader,
    VitestReader,
    MochaReader,
    SurefireReader,
    GradleReader,
    BazelReader,
    PlaywrightReader,
    NodeReader,
    RSpecReader,
    PHPUnitReader,
    DotnetReader,
    DartReader,
)


def runner_readers(sessions: Sessions) -> list[RunnerReader]:
    """pytest's output needs a reader of another kind than the rest."""
    return [PytestReader(sessions), Dispatcher(sessions, RUNNERS)]
