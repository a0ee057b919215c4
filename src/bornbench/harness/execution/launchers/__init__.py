"""Hydra's launchers as executors: `hydra/launcher=ray`, `submitit_slurm` or `submitit_local`."""
