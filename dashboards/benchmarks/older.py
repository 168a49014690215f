"""An imported history may end before the window begins, and must not then look as if it had not arrived."""

from django.db.models import Max

from dashboards.kit import words
from dashboards.kit.scope import ALL_TIME, DEFAULT_WINDOW, link, parse_since, start_of
from ingest.models import Measurement, SourceFile


def notes_on_upload(file: SourceFile) -> list[str]:
    measured = Measurement.objects.filter(owner=-file.pk, on_default=True)
    last_times = [at for _series_id, at in measured.values_list("series_id").annotate(Max("at")).order_by()]
    start = start_of(parse_since(DEFAULT_WINDOW))
    older = [at for at in last_times if at < start]
    if not older:
        return []

    whose = "Its results" if len(older) == len(last_times) else f"For {len(older):,} of its series, its results"
    path = link("benchmarks", repo=file.repository.full_name, since=ALL_TIME)
    return [
        f"{whose} end on {words.day(max(older))}, before the default window of {DEFAULT_WINDOW}. "
        f"See them with `ciwatch report benchmarks --since {ALL_TIME}`, or on the page {path}"
    ]
