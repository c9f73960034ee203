name: syndiff
epochs: 100

# The denoisers.
width: 64
multipliers: [1, 1, 2, 2, 4, 4]
blocks: 2
attention_levels: [4]
embedding_size: 256
discriminator_width: 128
discriminator_blocks: 6

# The CycleGAN generators that make their guides.
guide_width: 64
guide_blocks: 6
guide_discriminator_width: 64

cycle_weight: 1000.0 # of both L1 terms; SynDiff's authors use 0.5
r1_gamma: 1.0
r1_interval: 10
lr: 1.6e-4
discriminator_lr: 1.0e-4
final_lr: 1.0e-5
betas: [0.5, 0.9]
ema_decay: 0.999

remedy: true # against shifted and inverted outputs; experiment=paper turns it off
remedy_fade: 0.2
