"""History in a file."""
