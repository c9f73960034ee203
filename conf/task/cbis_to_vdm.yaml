# @package _global_
defaults:
  - override /domain@source: cbis
  - override /domain@target: vdm
  - override /data: paper

task: cbis_to_vdm
