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
PORT_WAIT_S = 1  # the children of a killed `up` take a moment to go
LOOK_EVERY_S = 0.2

# The pause before a restart doubles, until the process has once stayed up for a while.
FIRST_PAUSE_S = 1
LONGEST_PAUSE_S = 30
STEADY_AFTER_S = 60


def check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + PORT_WAIT_S
    while True:
        try:
            socket.create_server((host, port), family=family).close()
            return
        except OSError as error:
            if time.monotonic() >= deadline:
                raise _unusable_port(host, port, error) from None
        time.sleep(LOOK_EVERY_S)


def _unusable_port(host: str, port: int, error: OSError) -> UserError:
    if error.errno and error.errno > 0:
        reason = os.strerror(error.errno).lower()
    else:  # the resolver's errors are negative
        reason = "no such address"
    return UserError(f"Port {port} of {host} cannot be used ({reason}); choose another with --port.")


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

    supervised = bool(os.environ.pop(SUPERVISED, None))
    if supervised:
        threading.Thread(target=watch, args=[os.dup(0)], daemon=True).start()
    return supervised


def _program() -> list[str]:
    if home.IS_CHECKOUT:
        return [sys.executable, str(home.ROOT / "manage.py")]
    return [sys.executable, "-P", "-m", "ciwatch"]


class Child:
    def __init__(self, command: str, *options: str) -> None:
        self.command = command
        self.options = options
        self.next_pause_s = FIRST_PAUSE_S
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(
            [*_program(), self.command, *self.options],
            stdin=subprocess.PIPE,
            env=os.environ | {SUPERVISED: "1"},
            start_new_session=True,
        )
        self.started_at = time.monotonic()
        self.restart_at: float | None = None

    def keep_running(self) -> None:
        if self.restart_at is None:
            if self.process.poll() is not None:
                self._plan_restart()
        elif time.monotonic() >= self.restart_at:
            self._start()

    def _plan_restart(self) -> None:
        self.kill()  # whatever it forked
        now = time.monotonic()
        was_steady = now - self.started_at > STEADY_AFTER_S
        pause_s = FIRST_PAUSE_S if was_steady else self.next_pause_s

        self.restart_at = now + pause_s
        self.next_pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
        say(f"{self.command} ended ({self.process.returncode}); restarting it in {pause_s} s.")

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)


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
        while not stop.wait(LOOK_EVERY_S):
            for child in children:
                child.keep_running()
            if not announced and _listens(host, port):
                announced = True
                say(f"ciwatch is at {os.environ['CIWATCH_URL']}/ (Ctrl-C stops it)")
    finally:
        # Work is idempotent and its claims lapse, so nothing is gained by waiting for it.
        for child in children:
            child.kill()
            child.process.wait()
