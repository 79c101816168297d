"""Reads and writes the objects of OLM v0."""
