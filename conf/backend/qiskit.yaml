# Any Qiskit SamplerV2, named by backend.sampler._target_. By default Aer's, on this machine.
_target_: bornbench.backends.qiskit_sampler.QiskitSampler
sampler: null
target: null
