"""Bytes only: ciwatch's own store of raw logs, buckets, and the guarded way to a linked file."""
