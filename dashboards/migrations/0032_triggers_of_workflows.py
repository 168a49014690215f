"""A workflow's days gain their triggers, and their critical paths by shape. They are added up again."""

from importlib import import_module

from django.db import migrations, models

owe_every_day = import_module("dashboards.migrations.0026_add_up_stored_runs").owe_every_day


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0031_time_pushes_again")]

    operations = [
        migrations.RemoveField("workflowday", "stretch_totals"),
        migrations.AddField("workflowday", "path_totals", models.BinaryField(default=b"")),
        migrations.AddField("workflowday", "triggers", models.BinaryField(default=b"")),
        migrations.RunPython(owe_every_day, migrations.RunPython.noop),
    ]
