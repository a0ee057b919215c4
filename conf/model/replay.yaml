# A control with no learning: the training shots, drawn again.
_target_: bornbench.generators.replay.Replay
