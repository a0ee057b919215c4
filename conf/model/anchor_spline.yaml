# A control with no learning: the cubic spline in time that model=iqp is fitted to.
_target_: bornbench.generators.controls.AnchorSpline
