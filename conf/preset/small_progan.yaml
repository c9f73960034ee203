# @package _global_
model:
  widths: [32, 32, 32, 16, 8]
  latent_size: 32
  phase_images: 6000
  final_images: 10000
  max_batch_size: 8
  max_critic_updates: 2
  lr: 4.0e-3
  ema_decay: 0.99
data: {batch_size: 8}
selection: {images: 128}
trainer: {val_check_interval: 250}
metrics: {kid: {subset_size: 20}}
