"""A program: ciwatch with one more kind of work, which misbehaves as its key says, and with shorter patience."""

import hashlib
import itertools
import multiprocessing
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from ciwatch import cli

cli.start_django()

from django.conf import settings  # noqa: E402

from ciwatch import pipeline as real  # noqa: E402
from ingest.work import claims, watchdog, worker  # noqa: E402
from ingest.work.keys import NameKey  # noqa: E402
from ingest.work.queue import enqueue  # noqa: E402
from ingest.work.types import Piece, Priority, Stage, WorkKind  # noqa: E402
from ingest.work.wiring import Handler, Pipeline  # noqa: E402


def spin_in_python():
    while True:
        pass


def spin_in_native_code():
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, dklen=2**20)


def spin_holding_the_interpreter():
    sum(itertools.repeat(0))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


WAYS = {way.__name__: way for way in (spin_in_python, spin_in_native_code, spin_holding_the_interpreter, die)}
MISBEHAVE = WorkKind("misbehave", "Misbehave", NameKey, Stage.READ, Priority.URGENT, timedelta(seconds=1))
PIPELINE = real.PIPELINE + Pipeline([Handler(MISBEHAVE, lambda task: WAYS[task.key.name]())])

settings.PIPELINE = f"{__name__}.PIPELINE"
claims.LEASE = worker.LEASE = timedelta(seconds=4)
watchdog.GRACE_S = 1
watchdog.FROZEN_AFTER_S = 5

if __name__ == "__main__":
    if sys.argv[1] == "misbehave":
        enqueue(MISBEHAVE, *(Piece(NameKey(name)) for name in WAYS))
    else:
        multiprocessing.set_start_method(os.environ.get("START_METHOD"))
        cli.main()
