# @package _global_
# Learns from whole images of `target` alone. docs/how-to/progan.md describes each key.
model:
  name: progan
  base: [5, 4] # rows and columns; each width after the first doubles them
  widths: [1024, 1024, 1024, 512, 256, 128, 64, 32, 16]
  latent_size: 512
  stretch: false # true fills the frame, instead of keeping an image's proportions
  views: [CC, MLO]
  phase_images: 600000 # real images in each fade, and in each hold before it
  final_images: 5000000 # after the last fade
  max_batch_size: 128
  max_critic_updates: 5
  penalty_weight: 10.0
  drift_weight: 0.001
  label_weight: 1.0
  lr: 1.5e-3
  betas: [0.0, 0.99]
  ema_decay: 0.999

data:
  batch_size: 4 # at full size; it doubles for each halving, up to model.max_batch_size

selection:
  images: 2048 # samples in each validation, and the most real images that are scored
