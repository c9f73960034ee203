# @package _global_
defaults:
  - override /domain@source: cbis
  - override /domain@target: cmmd
  - override /data: paper

task: cbis_to_cmmd
