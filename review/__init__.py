"""A second look at a conversation, by the hindsight model or a language model."""
