"""Benchmark results. Each reader takes a JSON document and gives its metrics, or None if it is of another kind."""
