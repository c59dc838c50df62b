"""Recognising secrets in text, before they are stored."""
