"""The only package that talks to Kafka. It raises its own errors."""
