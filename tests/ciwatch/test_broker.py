from queue import Empty

import pytest
from kombu import Connection

from ciwatch.broker import Transport


def test_only_the_newest_wake_up_of_each_queue_waits(tmp_path):
    """A worker drops twenty expired ones a second, so a shift's worth would keep it from an alert for seven."""
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    with Connection(transport=Transport, transport_options=folders) as broker:
        queues = [broker.SimpleQueue(name, no_ack=True) for name in ("fetch", "read")]
        for number in range(40):
            for queue in queues:
                queue.put([queue.queue.name, number])

        assert [queue.get_nowait().payload for queue in queues] == [["fetch", 39], ["read", 39]]
        for queue in queues:
            with pytest.raises(Empty):
                queue.get_nowait()
