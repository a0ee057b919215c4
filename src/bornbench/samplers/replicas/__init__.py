"""The parts of adaptive tempering: replicas on a ladder, its tuning, and engines that move them."""
