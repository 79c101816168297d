"""Makes a stack's lock, and opens a stack with its lock checked."""
