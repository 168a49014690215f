from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from dashboards.notify.config import WriteBack
from dashboards.reruns.limits import Party, Spend, by_attempt, exceeded, reservation
from tests.support.building import NOW

SETTINGS = WriteBack(repositories="*")
PARTIES = st.just(Party()) | st.builds(Party, st.sampled_from("abcdef"), st.sampled_from("uvwxyz"), st.booleans())


@given(st.lists(st.tuples(PARTIES, st.sampled_from([0, 600, 3600, 4 * 3600, 11 * 3600])), min_size=10, max_size=60))
def test_no_sequence_of_failures_gets_past_any_limit(wishes):
    spent = []
    for party, gpu_s in wishes:
        if not exceeded(Spend(NOW, party, gpu_s), spent, SETTINGS):
            spent.append(Spend(NOW, party, reservation(Spend(NOW, party, gpu_s), spent, SETTINGS)))

    forks = [each for each in spent if each.party.is_fork]
    assert len(spent) <= 10 and sum(each.gpu_s for each in spent) <= 10 * 3600
    assert len(forks) <= 5 and sum(each.gpu_s for each in forks) <= 5 * 3600
    for letter in "abcdefuvwxyz":
        assert sum(letter in (each.party.author, each.party.change) for each in spent) <= 3


def test_one_fault_is_an_outage_after_three_reruns_that_failed_again():
    tried = [Spend(NOW, Party(), 1, signature_id=7)] * 3
    assert exceeded(tried[0], tried[:2], SETTINGS) is None
    assert exceeded(tried[0], tried, SETTINGS) == "outage"
    assert exceeded(tried[0]._replace(signature_id=8), tried, SETTINGS) is None
    assert exceeded(tried[0]._replace(at=NOW + timedelta(hours=3)), tried, SETTINGS) is None


def test_faults_of_forks_hold_back_only_forks():
    faked = [Spend(NOW, Party(name, name, is_fork=True), 1, signature_id=7) for name in "abcd"]
    assert exceeded(faked[3], faked[:3], SETTINGS) == "outage"
    assert exceeded(Spend(NOW, Party(), 1, signature_id=7), faked[:3], SETTINGS) is None


def test_an_estimate_that_fits_is_not_refused_for_its_headroom():
    large, small = Spend(NOW, Party(), 8.1 * 3600), Spend(NOW, Party(), 3600)
    assert exceeded(large, [], SETTINGS) is None
    assert [reservation(each, [], SETTINGS) for each in (large, small)] == [10 * 3600, 4500]


def test_a_run_that_a_person_has_rerun_is_theirs():
    assert [by_attempt(*case, SETTINGS) for case in ((1, 0), (2, 1), (2, 0))] == [None, "run-limit", "by-person"]
