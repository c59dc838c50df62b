"""Commands that show history, or go back in it."""
