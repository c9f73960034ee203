# @package _global_
model: {width: 16, blocks: 3, discriminator_width: 32, discriminator_halvings: 2, lr: 5.0e-4}
data: {batch_size: 2}
trainer: {max_steps: 2000, val_check_interval: 250}
