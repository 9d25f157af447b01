"""Takes the people out of a chat."""
