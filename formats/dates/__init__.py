"""Dates and times, as people and programs spell them."""
