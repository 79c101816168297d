"""What a new version of the cluster, and the catalogs that come with it, ask of a stack."""
