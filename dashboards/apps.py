from importlib import import_module

from django.apps import AppConfig

AREAS = ("nightly", "flaky", "failures", "queue", "benchmarks")


class DashboardsConfig(AppConfig):
    name = "dashboards"

    def ready(self) -> None:
        # Importing a module registers its kinds of work.
        modules = [f"{area}.analysis" for area in AREAS]
        for module in (*modules, "notify.announce", "notify.digest", "notify.write_back"):
            import_module(f"dashboards.{module}")
