# @package _global_
# Every classical sampler on every hard family to which it applies.
tables: [leaders]
# Each chain runs to a worst ESS of 200, or through a few seconds' worth of updates: `scalar` for
# those that take one variable at a time, and `vector` for those that take many.
families:
  sk: {n: 100, scalar: 5e6, vector: 4e8}
  dense_glass: {n: 40, scalar: 1e7, vector: 4e8}
  wishart: {n: 48, scalar: 1e7, vector: 4e8}
  ea2d: {n: 144, scalar: 5e7, vector: 1e9}
  ea3d: {n: 125, scalar: 3e7, vector: 1e9}
  heavy_hex: {n: 127, scalar: 5e7, vector: 1e9}
  ferromagnet: {n: 1024, scalar: 5e7, vector: 1e9}
  potts: {n: 144, scalar: 5e7, vector: 5e7}
family: ${families.${hydra:runtime.choices.graph}}
n: ${family.n}
cases:
  - - sampler=gibbs,tuned_block_gibbs,swendsen_wang
    - sampler.max_updates=${family.scalar}
    - &all graph=sk,dense_glass,wishart,ea2d,ea3d,heavy_hex,ferromagnet,potts
  - ["sampler=sweep_gibbs,parallel_tempering", "sampler.max_updates=${family.vector}", *all]
  - ["sampler=adaptive_tempering,population_annealing", *all]
  - [sampler=block_gibbs, "sampler.max_updates=${family.scalar}", "graph=ea2d,ea3d,heavy_hex,ferromagnet,potts"]
  - ["sampler=dimod,mps", "graph=sk,dense_glass,wishart,ea2d,ea3d,heavy_hex,ferromagnet"]
  - [sampler=junction_tree, "graph=ea2d,heavy_hex"]
hydra:
  sweeper:
    params:
      experiment: ess
      sampler.target_ess: 200
