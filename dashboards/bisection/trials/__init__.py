"""One run on one commit: starting it, finding it, following it, reading it, and leaving nothing behind."""
