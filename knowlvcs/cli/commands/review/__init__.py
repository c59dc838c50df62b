"""The review queue, as a list and as a walk on the terminal."""
