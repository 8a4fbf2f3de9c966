"""The Compose stack on podman, inside the real nodes' enclosure, where nothing can be pulled."""
