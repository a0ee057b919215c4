# Your own model: a UAI file, or an Ising or QUBO edge list. Set graph.path.
_target_: bornbench.mrf.files.ModelFile
path: ???
