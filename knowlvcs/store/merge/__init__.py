"""Taking another head into main."""
