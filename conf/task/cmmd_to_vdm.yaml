# @package _global_
defaults:
  - override /domain@source: cmmd
  - override /domain@target: vdm
  - override /data: paper

task: cmmd_to_vdm
