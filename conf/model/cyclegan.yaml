name: cyclegan
epochs: 200
width: 64
blocks: 9
discriminator_width: 64
discriminator_halvings: 3
cycle_weight: 10.0
identity_ratio: 0.5 # of the cycle weight
pool_size: 50
lr: 2.0e-4
betas: [0.5, 0.999]
