"""Full parsing of a folder of logs on one core, beside only unpacking and splitting them; then one very large log."""

import gzip
import time
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO, RawIOBase
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from ingest.parsers.logs import read_log
from ingest.parsers.types import JobContext

MB = 10**6
ROUNDS = 5  # the quickest counts, since noise only ever slows one down
LARGE_LOG_SIZES_MB = (250, 500, 1000)

# The targets. Speed is a share of that of unpacking and splitting, so that it means the same on any machine.
MIN_SPEED_RATIO = 1 / 5
MAX_PEAK_MB = 300

FAILED = JobContext("failure")


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


class Repeating(RawIOBase):
    """The folder's logs, end to end and over again, as one stream."""

    def __init__(self, paths: list[Path], size: int) -> None:
        self.paths = cycle(paths)
        self.left = size
        self.current = BytesIO()

    def read(self, size: int = -1) -> bytes:
        while self.left:
            if chunk := self.current.read(min(size, self.left)):
                self.left -= len(chunk)
                return chunk
            self.current = BytesIO(_plain(next(self.paths).read_bytes()))
        return b""


def _plain(data: bytes) -> bytes:
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def _split(data: bytes) -> None:
    _plain(data).splitlines()


def _parse(data: bytes) -> None:
    read_log(BytesIO(_plain(data)), FAILED)


def _seconds(work: Callable[[bytes], None], stored: list[bytes]) -> float:
    started = time.process_time()
    for data in stored:
        work(data)
    return time.process_time() - started


def _one_large_log(paths: list[Path], size: int) -> Cost:
    _parse(b"error: compile the patterns first\n")

    started = time.process_time()
    read_log(Repeating(paths, size), FAILED)
    seconds = time.process_time() - started

    status = Path("/proc/self/status").read_text()  # getrusage would include the parent's peak
    peak_kilobytes = int(status.partition("VmHWM:")[2].split()[0])
    return Cost(seconds, peak_kilobytes * 1024 / MB)


def _speed_ratio(paths: list[Path]) -> float:
    stored = [path.read_bytes() for path in paths]
    size = sum(len(_plain(data)) for data in stored) / MB

    splitting = []
    parsing = []
    for _ in range(ROUNDS):
        splitting.append(_seconds(_split, stored))
        parsing.append(_seconds(_parse, stored))

    ratio = min(splitting) / min(parsing)
    print(
        f"{len(paths)} logs, {size:.0f} MB: unpacking and splitting {size / min(splitting):.0f} MB/s,",
        f"unpacking and parsing {size / min(parsing):.0f} MB/s, a ratio of {ratio:.2f}",
    )
    return ratio


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds *.log or *.log.gz")
    paths = sorted(parser.parse_args().folder.glob("*.log*"))
    if not paths:
        parser.error("the folder holds no logs")

    ratio = _speed_ratio(paths)

    peaks = []
    for megabytes in LARGE_LOG_SIZES_MB:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            cost = fresh.submit(_one_large_log, paths, megabytes * MB).result()
        print(f"one log of {megabytes} MB: {cost.seconds:.1f} s, {cost.peak_mb:.0f} MB of memory at most")
        peaks.append(cost.peak_mb)

    return ratio >= MIN_SPEED_RATIO and max(peaks) < MAX_PEAK_MB
