"""The second tier: a language model behind an OpenAI-compatible endpoint."""
