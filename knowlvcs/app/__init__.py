"""The use cases. A front end calls one, and renders its result."""
