"""A module for each format that a catalog comes in. All give the same Catalog."""
