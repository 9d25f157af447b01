"""The product without a server: `split`, data frames and the scorecard."""
