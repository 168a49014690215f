"""kombu's file broker, made safe against half a message, a pile of old ones, and the death of a worker's process."""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    def _put(self, queue: str, payload: Any, **_options: Any) -> None:  # type: ignore[override]
        """The original creates the file under its final name, and half a message stops the worker that reads it."""
        folder = Path(self.data_folder_out)
        draft = folder / f"{time.time_ns()}_{uuid.uuid4()}"
        draft.write_text(dumps(payload))

        # A message only wakes a worker, so the newest is enough. After a long shift, a worker would otherwise spend
        # seconds on those that had expired, and do no work meanwhile.
        for older in folder.glob(f"*.{queue}.msg"):
            older.unlink(missing_ok=True)
        draft.rename(f"{draft}.{queue}.msg")


class Transport(filesystem.Transport):
    """It runs in Celery's event loop, as Redis does, so that each process of the pool gets a pipe of its own.

    Otherwise they share one behind a lock, and an idle process that is killed takes the lock with it for good.
    """

    Channel = Channel
    channels: Any
    implements = filesystem.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(self.polling_interval, self._deliver_waiting)

    def _deliver_waiting(self) -> None:
        for channel in self.channels:
            with suppress(Empty):  # there is no message left, or no room for one
                while True:
                    channel.drain_events()
