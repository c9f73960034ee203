# @package _global_
# From two folders to whole translated mammograms, in minutes on a CPU.
defaults:
  - small
  - override /data: whole
  - override /model: residual

experiment: quick
