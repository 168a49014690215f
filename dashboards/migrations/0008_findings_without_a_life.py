"""What problems and diagnoses now hold. PostgreSQL cannot drop it in the transaction that copied it."""

from django.db import migrations

_MOVED = ("title", "details", "next_step", "openings", "told_open", "told_fingerprint", "told_at")


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0007_problem_for_each_finding")]

    operations = [migrations.RemoveField(model_name="finding", name=name) for name in _MOVED]
