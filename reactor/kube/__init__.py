"""The only package that talks to the API server. It raises its own errors."""
