"""Starts the API, the workers and a private store, and keeps them running."""
