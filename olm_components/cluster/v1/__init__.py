"""Reads and drives OLM v1."""
