"""Where a network runs: as compiled kernels, or batched in torch."""
