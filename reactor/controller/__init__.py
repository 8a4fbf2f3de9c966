"""From notices and cached objects to decisions, and from decisions to writes."""
