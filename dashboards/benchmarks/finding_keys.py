"""The keys of the benchmarks' findings. Problems and alerts store them, so their form must stay."""

from dashboards.benchmarks.series import Point

_CHANGE_PREFIX = "benchmark:"


def change_key(repository_id: int, first: Point) -> str:
    """Changes that begin at one commit share a key, and so a finding."""
    return f"{_CHANGE_PREFIX}{repository_id}:{first.sha or first.at.date()}"


def is_change_key(key: str) -> bool:
    return key.startswith(_CHANGE_PREFIX)


def stop_key(last_run_id: int) -> str:
    """Series that one run was the last to measure share a finding."""
    return f"stopped:{last_run_id}"


def out_of_bounds_key(series_id: int) -> str:
    return f"bounds:{series_id}"
