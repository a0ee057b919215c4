# Your own field in time: .npy, .npz, .mat, HDF5, netCDF or a folder of text frames. Set data.path.
_target_: bornbench.fields.files.FieldFile
path: ???
