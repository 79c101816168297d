"""All prediction of OLM v0. Start at predict.py."""
