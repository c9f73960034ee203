# @package _global_
model:
  width: 16
  multipliers: [1, 1, 2]
  blocks: 1
  attention_levels: []
  embedding_size: 32
  discriminator_width: 8
  discriminator_blocks: 4
  guide_width: 16
  guide_blocks: 3
  guide_discriminator_width: 16
  lr: 1.0e-3
  discriminator_lr: 6.0e-4
  ema_decay: 0.99
data: {batch_size: 2}
trainer: {max_steps: 1500, val_check_interval: 300}
