# A control of size model.budget: the anchors' leading singular vectors, cubic in time.
_target_: bornbench.generators.modes.Pod
