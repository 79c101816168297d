"""The checks that copy what OLM v0 demands of a hop."""
