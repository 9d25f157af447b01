"""Search, "asked before", the FAQ and context for a prompt, over any number of channels."""
