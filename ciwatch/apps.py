from importlib import import_module

from django.apps import AppConfig


class CiwatchConfig(AppConfig):
    name = "ciwatch"

    def ready(self) -> None:
        import_module("ciwatch.operations.retention")  # registers its section and its kind of work
