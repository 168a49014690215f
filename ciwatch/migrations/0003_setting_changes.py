from django.db import migrations, models


def make_first_account_administrator(apps, _schema_editor):
    """Only if it is an editor. The flag meant nothing before, so nobody else keeps it."""
    users = apps.get_model("auth", "User").objects
    users.update(is_superuser=False)
    if first := users.order_by("pk").first():
        users.filter(pk=first.pk, is_staff=True, is_active=True).update(is_superuser=True)


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("ciwatch", "0002_act_scope"),
    ]

    operations = [
        migrations.CreateModel(
            name="SettingChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("author", models.TextField()),
                ("text", models.TextField()),
                ("details", models.JSONField(default=list)),
            ],
        ),
        migrations.RunPython(make_first_account_administrator, migrations.RunPython.noop),
    ]
