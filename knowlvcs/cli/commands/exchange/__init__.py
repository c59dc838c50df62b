"""Commands that carry memory to and from peers and files."""
