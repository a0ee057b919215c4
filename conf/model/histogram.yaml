# The training rows' frequencies, smoothed by bit flips and independent bits.
_target_: bornbench.generators.histogram.Histogram
