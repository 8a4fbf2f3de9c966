"""The model and the rules. No I/O, no clock, and nothing beyond the standard library."""
