"""The search index: its rows, its words and its ranking."""
