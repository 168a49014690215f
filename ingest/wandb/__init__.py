"""Weights & Biases: listing a project's runs, placing each on a branch, and reading those that have a place."""
