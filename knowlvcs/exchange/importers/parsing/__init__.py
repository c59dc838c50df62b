"""What several importers share: reading Markdown, front matter, JSON lines, dates and paths."""
