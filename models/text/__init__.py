"""From a message's text to tokens, mentions and vectors."""
