"""Applies a stack to a throwaway cluster, and compares what OLM does with what was predicted."""
