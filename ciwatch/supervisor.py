"""`up` keeps web, worker and beat running, and none of them outlives it."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from ciwatch import home
from ciwatch.access.addresses import url_of
from ciwatch.terminal import say
from ingest.errors import UserError

SUPERVISED = "CIWATCH_SUPERVISED"
LONGEST_PAUSE_S = 30


def check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for tries_left in range(10, -1, -1):  # the children of a killed `up` take a moment to go
        try:
            socket.create_server((host, port), family=family).close()
            return
        except OSError as error:
            if not tries_left:
                reason = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such address"
                raise UserError(
                    f"Port {port} of {host} cannot be used ({reason}); choose another with --port."
                ) from None
            time.sleep(0.1)


@contextmanager
def only_one() -> Iterator[None]:
    with (Path(settings.CIWATCH_HOME) / "up.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cure = "stop it first, or add a repository to it with `ciwatch repo add`"
            raise UserError(f"ciwatch is already running on {settings.CIWATCH_HOME}; {cure}.") from None
        yield


def die_with_supervisor() -> bool:
    """Returns whether there is one. Its end of the pipe closes however it goes, even by SIGKILL."""

    def watch(pipe: int) -> None:
        os.read(pipe, 1)
        os.killpg(0, signal.SIGKILL)

    if supervised := bool(os.environ.pop(SUPERVISED, None)):
        threading.Thread(target=watch, args=[os.dup(0)], daemon=True).start()
    return supervised


class Child:
    def __init__(self, *arguments: str) -> None:
        self.arguments, self.pause = arguments, 0.5
        self.restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        command = [sys.executable, *([str(home.ROOT / "manage.py")] if home.IS_CHECKOUT else ["-P", "-m", "ciwatch"])]
        self.process = subprocess.Popen(
            [*command, *self.arguments],
            stdin=subprocess.PIPE,
            env=os.environ | {SUPERVISED: "1"},
            start_new_session=True,
        )
        self.started, self.restart_at = time.monotonic(), None

    def keep_running(self) -> None:
        now = time.monotonic()
        if self.restart_at is None and self.process.poll() is not None:
            self.send(signal.SIGKILL)  # whatever it forked
            self.pause = 1 if now - self.started > 60 else min(2 * self.pause, LONGEST_PAUSE_S)
            self.restart_at = now + self.pause
            say(f"{self.arguments[0]} ended ({self.process.returncode}); restarting it in {self.pause:.0f} s.")
        elif self.restart_at is not None and now >= self.restart_at:
            self._start()

    def send(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def _listens(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def supervise(host: str, port: int) -> None:
    """Until Ctrl-C or SIGTERM."""
    os.environ["CIWATCH_URL"] = os.environ.get("CIWATCH_URL") or url_of(host, port)
    shutil.rmtree(Path(settings.CIWATCH_HOME) / "broker", ignore_errors=True)  # a kill may have left half a message
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    children = [Child("web", "--host", host, "--port", str(port)), Child("worker"), Child("beat")]
    announced = False
    try:
        while not stop.wait(0.2):
            for child in children:
                child.keep_running()
            if not announced and (announced := _listens(host, port)):
                say(f"ciwatch is at {os.environ['CIWATCH_URL']}/ (Ctrl-C stops it)")
    finally:
        # Work is idempotent and its claims lapse, so nothing is gained by waiting for it.
        for child in children:
            child.send(signal.SIGKILL)
            child.process.wait()
