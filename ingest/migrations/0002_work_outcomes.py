from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AppliedSetting",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("fingerprint", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="StageActivity",
            fields=[
                ("stage", models.TextField(primary_key=True, serialize=False)),
                ("finished_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="work",
            name="claimed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="work",
            name="lapses",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="work",
            name="set_aside",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="work",
            name="waits",
            field=models.IntegerField(default=0),
        ),
    ]
