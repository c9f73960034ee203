# @package _global_
# Every score that needs no pretrained weights.
encoders: [texture]

metrics:
  batch_size: 16
  normalise_outputs: false
  ssim_window: uniform
  kid: {subsets: 50, subset_size: 100}
