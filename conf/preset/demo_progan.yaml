# @package _global_
model:
  widths: [24, 24, 16, 8]
  latent_size: 24
  phase_images: 2000
  final_images: 4000
  max_batch_size: 8
  max_critic_updates: 2
  lr: 5.0e-3
  ema_decay: 0.98
data: {batch_size: 8}
selection: {images: 64}
trainer: {val_check_interval: 250}
metrics: {kid: {subset_size: 20}}
