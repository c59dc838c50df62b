"""The use cases that read the past, or bring it back."""
