# @package _global_
# Train and rank every model of bitstrings: on 16-bit blobs, or on the file given as data.path.
tables: [generators]
figures: [generators]
optional_keys: [data.path]
exclusive_keys: [data.path]
hydra:
  sweeper:
    params:
      experiment: generative
      data: blobs,bits_file
      n: 16
      # The slowest come first, so that the workers end together.
      model: iqp,bitflip,rbm,mps,autoregressive,mixture,histogram,chow_liu,independent,replay
