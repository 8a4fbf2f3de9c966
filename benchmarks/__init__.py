"""reactor beside two baselines, on the lab: make bench."""
