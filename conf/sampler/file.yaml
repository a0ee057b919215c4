# Draws made elsewhere, as by an annealer or a quantum device. Set sampler.path.
_target_: bornbench.samplers.file.DrawsFile
path: ???
