name: syndiff
epochs: 100 # the rates follow a cosine, by epoch

# The denoisers.
width: 64 # of the denoisers' first level
multipliers: [1, 1, 2, 2, 4, 4] # of that width, at each level
blocks: 2 # at each level
attention_levels: [4] # counted from 0
embedding_size: 256 # of the latent's and the discriminators' embeddings
discriminator_width: 128 # of the diffusive discriminators
discriminator_blocks: 6 # of the diffusive discriminators

# The CycleGAN generators that make their guides.
guide_width: 64 # of the guide generators' first layer
guide_blocks: 6 # their residual blocks
guide_discriminator_width: 64 # of their PatchGANs

# of the guides' cycle loss and the denoisers' L1 loss; SynDiff's authors use 0.5
cycle_weight: 1000.0
r1_gamma: 1.0 # the gradient penalty's weight
r1_interval: 10 # steps between penalties
lr: 1.6e-4 # Adam's, for the generators
discriminator_lr: 1.0e-4 # Adam's, for the discriminators
final_lr: 1.0e-5 # where the cosine ends
betas: [0.5, 0.9] # Adam's
ema_decay: 0.999 # of the denoisers' average

remedy: true # against shifted and inverted outputs; experiment=paper turns it off
remedy_fade: 0.2 # the share of the run over which the guide's pull towards its input fades
