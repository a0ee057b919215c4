# Noisy copies of a few random patterns.
_target_: bornbench.data.blobs.Blobs
