# @package _global_
defaults:
  - basic

encoders: [inception]

metrics:
  dists: true
