"""Folding the labels that are made up for one run, so that such jobs share a pool."""
