# A control with no learning: the mean of the anchor fields, at every time.
_target_: bornbench.generators.controls.AnchorMean
