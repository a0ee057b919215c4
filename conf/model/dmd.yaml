# A control of size model.budget: the anchors' cosines, moved and forecast by a linear map.
_target_: bornbench.generators.modes.Dmd
