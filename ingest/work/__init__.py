"""The queue of work that is owed, and the worker that does it. Each layer's pipeline.py says what leads to what."""
