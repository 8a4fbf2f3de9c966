"""The Compose stack on podman, in a user namespace with no link out and no registry."""
