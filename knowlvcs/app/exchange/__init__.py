"""The use cases that get memory in and out."""
