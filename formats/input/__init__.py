"""From a path to text and records: bytes, archives and recognition."""
