"""What the one-off commands do. Each returns plain data, which the command line prints."""
