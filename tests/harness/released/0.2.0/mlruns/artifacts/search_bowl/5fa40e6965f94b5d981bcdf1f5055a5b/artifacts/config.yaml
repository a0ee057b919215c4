experiment:
  _target_: bowl.Bowl
  x: 0.5633140348399058
seed: 0
