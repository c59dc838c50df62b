"""Setting up the programs that run agents."""
