"""What a stack needs on a machine or a cluster that has no network."""
