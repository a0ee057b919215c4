experiment:
  _target_: bowl.Bowl
  x: 0.9732230505228905
seed: 0
