"""Running jobs, here or on a cluster, and recording what they come to."""
