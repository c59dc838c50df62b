"""Keeping objects and small values in LMDB."""
