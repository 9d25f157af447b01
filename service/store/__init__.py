"""Everything that Redis holds. The API reaches it through `Store`, and workers through `WorkQueue` and `LeaseTable`."""
