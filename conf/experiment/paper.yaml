# @package _global_
# Ahmed et al. (2025), wherever they state a choice. docs/how-to/compare.md lists what cannot be followed.
defaults:
  - override /data: paper
  - override /metrics: paper

experiment: paper

data:
  mask: otsu # CMMD stays unsegmented, by its own `mask`
  orient: tag

metrics:
  normalise_outputs: true
  registration: {resampling: linear}

trainer:
  precision: 32-true # as the official code

selection:
  by_verdict: false
  checkpoint: last
