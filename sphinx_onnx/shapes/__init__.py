"""Types and sizes of every value, worked out from those of the inputs."""
