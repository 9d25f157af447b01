"""What a model remembers of a channel."""
