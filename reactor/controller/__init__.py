"""I/O around the rules: from messages to the store, and from decisions to writes and reports."""
