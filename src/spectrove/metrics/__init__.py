"""Each metric is pointwise statistics, and a function of their sums."""
