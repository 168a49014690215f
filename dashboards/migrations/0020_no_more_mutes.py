"""Each mute has become a problem's silence, a test's quarantine or a benchmark's intended change."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0019_renewed_stays")]

    operations = [migrations.DeleteModel(name="Mute")]
