# A convolutional GAN on the quantised snapshots, which has no notion of time.
_target_: bornbench.generators.dcgan.Dcgan
