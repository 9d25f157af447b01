"""Questions, their outcomes, answers and titles."""
