"""Files outside GitHub: buckets, linked files, and ciwatch's own store of raw bytes."""
