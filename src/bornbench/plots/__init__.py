"""Each figure once, for experiments and reports alike."""
