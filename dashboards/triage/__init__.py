"""Whose failure it is, on a pull request or a commit."""
