"""pytest's terminal output, with its usual plugins."""

from ingest.parsers.logs.pytest.reader import PytestReader

__all__ = ["PytestReader"]
