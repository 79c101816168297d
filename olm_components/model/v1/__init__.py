"""Values that are particular to OLM v1."""
