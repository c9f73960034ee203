# @package _global_
model:
  name: residual
  epochs: 20 # the rate rises over 20 steps, and falls to zero over the second half
  physical: true # start from the physical fit; false starts from matching histograms
  ridges: true # may make bright lines more, or less, pronounced than dark ones
  min_ssim: 0.87 # the floor on the network's SSIM to what it is given
  min_retention: 0.87 # the share of a planted spot's contrast that must come through
  max_retention: 1.15 # the most that may; null is no ceiling
  max_unexplained: 0.05 # change that no scanner explains, over a patch's own detail; or null
  encoder: resnet18 # whose features are matched: resnet18, resnet50, or null for no weights
  width: 32 # the network's channels
  lr: 4.0e-3 # Adam's

data:
  batch_size: 8 # style is compared between batches, so they cannot be tiny
