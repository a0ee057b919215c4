# Your own model: UAI, BIF, dimod, bqpjson, an edge list or a matrix. Set graph.path.
_target_: bornbench.mrf.files.ModelFile
path: ???
