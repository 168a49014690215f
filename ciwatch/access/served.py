"""Where the pages are served, so that a command in another shell prints links that open."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

_FOLDER = "served"  # a file for each port, which holds its address, and is locked while it is served


def record(home: Path, port: int, url: str) -> None:
    with suppress(OSError):  # the pages work without it
        (home / _FOLDER).mkdir(exist_ok=True)
        path = home / _FOLDER / str(port)
        path.write_text(url)
        # Never closed: the lock goes with the process, however that ends.
        fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)


def url(home: Path) -> str:
    """That of a server that is running, or else of the last that was started. Empty if there never was one."""
    try:
        best = max((home / _FOLDER).iterdir(), key=lambda path: (_is_locked(path), path.stat().st_mtime))
        return best.read_text().strip()
    except (OSError, ValueError):
        return ""


def _is_locked(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # any other means that this file system has no such locks
            return isinstance(error, BlockingIOError)
    return False
