"""`bornbench compare`: pick the contenders, run them as one sweep, and say who wins."""
