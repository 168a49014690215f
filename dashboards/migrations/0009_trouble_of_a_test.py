"""How each flaky or broken test fails now. Those tests are judged again to fill it in."""

from typing import Any

from django.db import migrations, models

_STALE = -1


def judge_again(apps: Any, _editor: Any) -> None:
    apps.get_model("dashboards", "TestState").objects.exclude(state="").update(patterns=_STALE)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0008_findings_without_a_life")]

    operations = [
        migrations.AddField(model_name="teststate", name="trouble", field=models.JSONField(default=dict)),
        migrations.RunPython(judge_again, migrations.RunPython.noop),
    ]
