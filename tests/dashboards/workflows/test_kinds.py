import numpy as np
import pytest

from dashboards.workflows import packing, triggers
from dashboards.workflows.names import shared_name, step_identity
from dashboards.workflows.run_kinds import long_ones


@pytest.mark.parametrize("ref", ["v4", "v5.1.0", "main", "release/v1", "0a5c61591373683505ea898e09a3ea4f39ef2b9c"])
def test_a_step_is_the_same_in_any_version_of_its_action(ref):
    assert step_identity(f"Post Run actions/setup-python@{ref}") == "Post Run actions/setup-python"


def test_other_versions_stay_in_the_name_of_a_step():
    assert step_identity("Test on python@3.11") == "Test on python@3.11"


@pytest.mark.parametrize("spread", [0.1, 0.5, 1])
def test_a_wide_spread_is_one_kind(spread):
    for seed in range(30):
        assert long_ones(1800 * np.random.default_rng(seed).lognormal(0, spread, 40)) is None


@pytest.mark.parametrize(
    ("pulls", "nights", "differ"),
    [
        ((82, 43), (0, 11), True),
        ((82, 43), (0, 1), False),
        ((800, 200), (700, 300), False),
        ((25, 0), (2, 1), False),
        ((9, 0), (9, 0), False),
    ],
)
def test_triggers_differ_only_by_much_and_beyond_chance(pulls, nights, differ):
    records = np.array([(b"pull_request", *pulls), (b"schedule", *nights)], packing.TRIGGER)
    assert triggers.differ(triggers.trigger_rows(records)) == differ


def test_a_summary_name_leaves_out_only_what_differs():
    names = ["wheel (ubuntu-24.04, 3.10)", "wheel (ubuntu-24.04, 3.11)"]
    assert shared_name("wheel (ubuntu-…, …)", names) == "wheel (ubuntu-24.04, …)"
