"""The same job over many stacks, in one process."""
