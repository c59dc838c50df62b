"""The memory as files: the vault, the guidance block and skill folders."""
