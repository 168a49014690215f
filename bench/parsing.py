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

from ingest.parsers.logs import read_log
from ingest.parsers.types import JobContext

MB = 10**6
FAILED = JobContext("failure")


class Repeating(RawIOBase):
    """The folder's logs, end to end and over again, as one stream."""

    def __init__(self, paths: list[Path], size: int) -> None:
        self.paths, self.left, self.current = cycle(paths), size, BytesIO()

    def read(self, size: int = -1) -> bytes:
        while self.left and not (chunk := self.current.read(min(size, self.left))):
            self.current = BytesIO(_plain(next(self.paths).read_bytes()))
        if not self.left:
            return b""
        self.left -= len(chunk)
        return chunk


def _plain(data: bytes) -> bytes:
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def _best_of_five(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def _one_large_log(paths: list[Path], size: int) -> tuple[float, float]:
    read_log(BytesIO(b"\n"))  # compiles the patterns
    started = time.process_time()
    read_log(Repeating(paths, size), FAILED)
    status = Path("/proc/self/status").read_text()  # getrusage would include the parent's peak
    return time.process_time() - started, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds *.log or *.log.gz")
    paths = sorted(parser.parse_args().folder.glob("*.log*"))
    if not paths:
        parser.error("the folder holds no logs")
    stored = [path.read_bytes() for path in paths]
    size = sum(len(_plain(data)) for data in stored) / MB
    split = size / _best_of_five(lambda: [len(_plain(data).splitlines()) for data in stored])
    full = size / _best_of_five(lambda: [read_log(BytesIO(_plain(data)), FAILED).lines for data in stored])
    print(
        f"{len(paths)} logs, {size:.0f} MB:",
        f"unpacking and splitting {split:.0f} MB/s, unpacking and parsing {full:.0f} MB/s",
    )
    for megabytes in (250, 500, 1000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(_one_large_log, paths, megabytes * MB).result()
        print(f"one log of {megabytes} MB: {seconds:.1f} s, {peak:.0f} MB of memory at most")
    return full >= 60 and peak < 300
