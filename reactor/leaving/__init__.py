"""Pure: which nodes are leaving, and why."""
