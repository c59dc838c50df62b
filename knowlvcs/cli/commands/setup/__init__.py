"""Commands that set a project up, or serve it to an agent or a browser."""
