"""The whole pipeline: the tables of the two layers below, and the shell's own housekeeping."""

from ciwatch.operations import repositories, retention
from dashboards import pipeline as dashboards
from ingest import pipeline as ingest
from ingest.events import SettingsChanged
from ingest.work.wiring import Handler, Pipeline, Route

_HOUSEKEEPING = Pipeline(
    handlers=[
        Handler(retention.PRUNE, retention.prune_daily),
        Handler(repositories.REMOVE, repositories.finish_removal),
    ],
    routes=[Route(SettingsChanged, retention.PRUNE, retention.pruning_if_changed)],
)

PIPELINE = ingest.PIPELINE + dashboards.PIPELINE + _HOUSEKEEPING
