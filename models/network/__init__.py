"""The network's definition, as torch runs it."""
