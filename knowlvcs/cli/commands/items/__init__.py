"""Commands that write and read items and skills."""
