"""The live page and the one-file viewer, which share their reader."""
