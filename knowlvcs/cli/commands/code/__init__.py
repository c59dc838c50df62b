"""Commands that follow the code: its citations and its branches."""
