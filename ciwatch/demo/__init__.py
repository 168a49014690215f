"""A simulated GitHub, and the story that the demo tells on it. Tests and benchmarks use both."""
