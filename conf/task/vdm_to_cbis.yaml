# @package _global_
defaults:
  - override /domain@source: vdm
  - override /domain@target: cbis
  - override /data: paper

task: vdm_to_cbis
