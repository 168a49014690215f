"""A push now holds the runs that began later on its commit, and its day is packed otherwise."""

from importlib import import_module
from typing import Any

from django.db import migrations


def time_them_again(apps: Any, editor: Any) -> None:
    apps.get_model("dashboards", "TimedPush").objects.all().delete()
    apps.get_model("dashboards", "PushDay").objects.all().delete()
    import_module("dashboards.migrations.0024_time_stored_pushes").have_them_timed(apps, editor)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0030_staged_pushes")]

    operations = [migrations.RunPython(time_them_again, migrations.RunPython.noop)]
