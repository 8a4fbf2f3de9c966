"""What makes an eviction wait. A hold is judged as the API server would judge it."""
