"""Predicts OLM v1: its resolver, the bundles that it refuses, and its CRD preflight."""
