experiment:
  _target_: bowl.Bowl
  x: 0.5
seed: 0
