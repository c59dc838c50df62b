"""Turning what importers have read into writes: new items, updates and conflicts."""
