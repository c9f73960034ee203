# @package _global_
# Real images on a CPU. At full resolution a 64 px patch would show little but grain.
defaults:
  - override /data: paper
  - override /metrics: small

experiment: small

data:
  spacing_mm: null
  long_side: 1024
  patch_size: 64
  stride: 16
  patches: {train: 1500, validation: 300, test: 600}
  max_patches_per_image: null

encoder:
  resnet18: {size: 96}
  resnet50: {size: 96}
  dinov2_small: {size: 70}
