"""Searches with Optuna. Every command reads `request`, so nothing is imported here."""
