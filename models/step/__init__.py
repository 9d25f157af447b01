"""One step: observe, features, score, choose, commit."""
