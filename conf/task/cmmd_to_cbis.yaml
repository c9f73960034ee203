# @package _global_
defaults:
  - override /domain@source: cmmd
  - override /domain@target: cbis
  - override /data: paper

task: cmmd_to_cbis
