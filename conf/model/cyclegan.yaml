name: cyclegan
epochs: 200 # the rate is constant for the first half, then falls linearly
width: 64 # of the generators' first layer
blocks: 9 # the generators' residual blocks
discriminator_width: 64 # of the PatchGANs' first layer
discriminator_halvings: 3 # three judge windows of 70 px, and two of 34 px
cycle_weight: 10.0 # of the L1 cycle loss
identity_ratio: 0.5 # the identity loss's weight, as a share of the cycle weight
pool_size: 50 # past translations shown to each discriminator
lr: 2.0e-4 # Adam's
betas: [0.5, 0.999] # Adam's
