"""What the tests and the benchmarks share to drive the lab. It is not part of the wheel."""
