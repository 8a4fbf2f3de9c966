"""Pure: what the moves share, which is turns, fences and nodes."""
