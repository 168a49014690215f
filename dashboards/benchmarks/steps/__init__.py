"""The pure parts of the detector, which dashboards/benchmarks/detection.py puts together."""
