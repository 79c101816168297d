"""The `olm_upgrade` fixture: one released version, upgraded on real OLM."""
