"""Writing to a terminal, where a stranger's text must stay text and no secret may appear."""

import logging
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable

PIPE_WIDTH = 1000  # so that grep sees a row as one line


def say(text: str) -> None:
    print(printable(redact_text(text)), file=sys.stderr, flush=True)


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[str] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(title, justify="right" if title in numeric else "left", overflow="fold")
    for row in rows:
        cells = [Text(printable(cell)) for cell in row]
        table.add_row(*cells)

    width = None if sys.stdout.isatty() else PIPE_WIDTH
    Console(width=width).print(table)


class RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = redact_text(super().format(record))
        return "\n".join(printable(line) for line in text.split("\n"))
