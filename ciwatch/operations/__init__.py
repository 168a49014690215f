"""Looking after an installation: health, metrics, doctor, retention and backups."""
