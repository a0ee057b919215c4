# A control with no learning: the anchor fields, interpolated linearly in time.
_target_: bornbench.generators.controls.AnchorInterpolation
