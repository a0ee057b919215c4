# A control of size model.budget: the anchors' cosines, cubic in time.
_target_: bornbench.generators.modes.Dct
