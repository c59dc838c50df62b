"""What a store keeps for this machine alone."""
