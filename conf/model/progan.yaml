# @package _global_
# Learns from whole images of `target` alone.
model:
  name: progan
  base: [5, 4] # the first size, in rows and columns
  # the channels at each size; each after the first doubles the size
  widths: [1024, 1024, 1024, 512, 256, 128, 64, 32, 16]
  latent_size: 512 # of the generator's noise
  stretch: false # true fills the frame, instead of keeping an image's proportions
  views: [CC, MLO] # those that the generator can be asked for
  phase_images: 600000 # real images in each fade and each hold, on all ranks together
  final_images: 5000000 # after the last fade; raising it carries a finished run on
  max_batch_size: 128 # on each device
  max_critic_updates: 5 # in a step at full size; the first size has 1
  penalty_weight: 10.0 # of the gradient penalty
  drift_weight: 0.001 # of the squared score of real images
  label_weight: 1.0 # of the conditions that the critic guesses
  lr: 1.5e-3 # Adam's, which restarts whenever a fade begins or ends
  betas: [0.0, 0.99] # Adam's
  ema_decay: 0.999 # of the generator's average, from which all samples come

data:
  batch_size: 4 # at full size; it doubles for each halving, up to model.max_batch_size

selection:
  images: 2048 # samples in each validation, and the most real images that are scored
