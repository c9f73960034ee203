# @package _global_
model: {width: 12, blocks: 2, discriminator_width: 16, discriminator_halvings: 2, lr: 1.0e-3}
data: {batch_size: 4}
trainer: {max_steps: 1000, val_check_interval: 200}
