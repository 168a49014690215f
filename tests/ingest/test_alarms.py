import signal
import time

import pytest

from ingest.alarms import alarm


class Outer(Exception):
    pass


class Inner(Exception):
    pass


def test_the_outer_alarm_still_rings_after_the_inner_one_has():
    with pytest.raises(Outer), alarm(1, Outer):
        with pytest.raises(Inner), alarm(0.01, Inner):
            time.sleep(60)
        time.sleep(60)


def test_a_later_alarm_within_does_not_put_off_an_earlier_one():
    with pytest.raises(Outer), alarm(0.05, Outer), alarm(30, Inner):
        time.sleep(60)


def test_nothing_is_left_to_ring():
    handler = signal.getsignal(signal.SIGALRM)
    with alarm(30, Outer), alarm(20, Inner):
        pass
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
    assert signal.getsignal(signal.SIGALRM) == handler
