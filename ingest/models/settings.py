from django.db import models


class StoredSettings(models.Model):
    """What was set in the browser. There is one row, which every host reads."""

    ONLY = 1

    id = models.IntegerField(primary_key=True, default=ONLY)
    revision = models.TextField(default="")  # random, so that a restored database cannot pass for the one before
    sections = models.JSONField(default=dict)  # by name, each as ciwatch.toml would give it
    secrets = models.JSONField(default=dict)  # by the name of the variable that each stands for; encrypted
