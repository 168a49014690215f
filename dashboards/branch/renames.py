"""A job that goes on under a name with another version, by the nightlies' rule."""

from collections.abc import Collection

from dashboards.nightly.versioned_names import VersionedName
from ingest import names


def kin_of(job: str, jobs: Collection[str]) -> list[str]:
    """Those whose names differ from its own only in versions, and itself."""
    words = VersionedName.of(job).words
    if "" not in words or names.looks_like_shard(job):
        return []
    start = words[0]
    return sorted(each for each in jobs if each.startswith(start) and VersionedName.of(each).words == words)


def other_name(job: str, beside: Collection[str], other_run: Collection[str]) -> str | None:
    """Its name in a run before or after its own. One went as the other came, and no third fits as well."""
    if job in other_run:
        return None

    here = set(kin_of(job, beside))
    there = set(kin_of(job, other_run))
    other = _nearest(job, there - here)
    if other is None or _nearest(other, here - there) != job:
        return None
    staying = map(VersionedName.of, here & there)
    return None if VersionedName.of(job).has_nearer(VersionedName.of(other), staying) else other


def _nearest(job: str, others: Collection[str]) -> str | None:
    name = VersionedName.of(job)
    bumps = {other: name.bumps_to(VersionedName.of(other)) for other in others}
    least = min(bumps.values(), default=0)
    nearest = [other for other, count in bumps.items() if count == least]
    return nearest[0] if len(nearest) == 1 else None
