"""Telling what the machines did to a series from what the code did."""
