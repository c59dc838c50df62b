"""Remotes: the places that a store pushes to and pulls from. docs/remotes.md says how the modules fit."""
