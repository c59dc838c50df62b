"""The export files of Knowl 5.9."""
