from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0036_judge_with_machines"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChannelTest",
            fields=[
                ("channel", models.TextField(primary_key=True, serialize=False)),
                ("fingerprint", models.TextField()),
                ("at", models.DateTimeField()),
                ("has_passed", models.BooleanField()),
                ("error", models.TextField()),
            ],
        ),
    ]
