"""The keys of the benchmarks' findings. Problems and alerts store them, so their form must stay."""

from dashboards.benchmarks.series import Point

_CHANGE_PREFIX = "benchmark:"


def change_key(repository_id: int, first: Point) -> str:
    """Changes that begin at one commit share a key, and so a finding."""
    return f"{_CHANGE_PREFIX}{repository_id}:{first.sha or first.at.date()}"


def is_change_key(key: str) -> bool:
    return key.startswith(_CHANGE_PREFIX)


def out_of_bounds_key(series_id: int) -> str:
    return f"bounds:{series_id}"
