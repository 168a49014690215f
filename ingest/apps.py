from importlib import import_module

from django.apps import AppConfig


class IngestConfig(AppConfig):
    name = "ingest"

    def ready(self) -> None:
        # Importing a module registers its kinds of work.
        for module in ("github.following", "github.runs", "github.downloads", "github.lookups", "storage.collect"):
            import_module(f"ingest.{module}")
