"""What a team does: founding a shared memory, joining it, and keeping in step."""
