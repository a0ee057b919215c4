"""Configs, run identity, MLflow, sweeps and the command line."""
