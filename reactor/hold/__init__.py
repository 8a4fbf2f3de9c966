"""Pure: whether an eviction has to wait, which is another question than whether a pod moves."""
