"""The question model: its labels, its fitting and its scores."""
