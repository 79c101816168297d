"""Moves a stack's pins, and finds those that could move."""
