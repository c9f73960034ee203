# @package _global_
# As close to Ahmed et al. (2025) as it can be read. The models' defaults are already theirs.
defaults:
  - override /data: paper
  - override /metrics: paper

experiment: paper

metrics:
  normalise_outputs: true

selection:
  checkpoint: last
