"""Pulls images into the cache. Start at remote.py."""
