"""The two papers' networks and their string features."""
