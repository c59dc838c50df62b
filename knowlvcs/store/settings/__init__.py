"""A project's settings: its own, and the team's."""
