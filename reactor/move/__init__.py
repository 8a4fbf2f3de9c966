"""Pure: the move of one workload. `phases` holds every transition."""
