"""The values of OLM v0: its API objects, what should run, what runs, and the provider's work."""
