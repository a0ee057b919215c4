"""The contract checks that our own parts pass, for yours. A breach raises AssertionError."""

from bornbench.testing.backends import check_backend
from bornbench.testing.generators import check_field_model, check_generator
from bornbench.testing.samplers import check_sampler

__all__ = ["check_backend", "check_field_model", "check_generator", "check_sampler"]
