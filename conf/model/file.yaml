# Draws that your own generator or device made, in any form that data=bits_file reads. Set model.path.
_target_: bornbench.generators.file.GeneratedFile
path: ???
