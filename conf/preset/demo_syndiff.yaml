# @package _global_
model:
  width: 12
  multipliers: [1, 2]
  blocks: 1
  attention_levels: []
  embedding_size: 32
  discriminator_width: 8
  discriminator_blocks: 3
  guide_width: 12
  guide_blocks: 2
  guide_discriminator_width: 8
  lr: 1.0e-3
  discriminator_lr: 6.0e-4
  ema_decay: 0.98
data: {batch_size: 4}
trainer: {max_steps: 600, val_check_interval: 200}
