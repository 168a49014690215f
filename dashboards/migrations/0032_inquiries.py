import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0031_reruns"),
        ("ingest", "0017_read_only"),
    ]

    operations = [
        migrations.CreateModel(
            name="Inquiry",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("group", models.TextField(db_index=True)),
                ("asker", models.JSONField()),
                ("subject", models.JSONField()),
                ("before_sha", models.TextField()),
                ("after_sha", models.TextField()),
                ("differences", models.JSONField()),
                ("is_open", models.BooleanField()),
                ("ranking", models.JSONField(null=True)),
                ("brief", models.JSONField(null=True)),
                ("signature_id", models.BigIntegerField(null=True)),
                ("passed_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
            ],
        ),
    ]
