# @package _global_
defaults:
  - override /domain@source: vdm
  - override /domain@target: cmmd
  - override /data: paper

task: vdm_to_cmmd
