from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ciwatch", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="apitoken",
            name="scope",
            field=models.TextField(choices=[("read", "Read"), ("upload", "Upload"), ("act", "Act")]),
        ),
    ]
