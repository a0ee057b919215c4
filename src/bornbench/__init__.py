"""A sweep harness that tells whether a quantum sampler or generator beats the classical one."""
