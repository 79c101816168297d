"""Makes a stack file from a cluster, or from manifests."""
