# @package _global_
defaults:
  - basic

encoders: [inception, clip, dinov2_large, resnet50, glcm, gabor]

metrics:
  dists: true
  side_studies: true

sets:
  per_arm: true
