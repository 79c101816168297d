"""Subcommands of `olmctl catalog` that have a module of their own."""
