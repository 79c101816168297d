"""The checks on an upgrade path under OLM v1."""
