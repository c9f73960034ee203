# @package _global_
# The whole pipeline on phantoms, in minutes on a laptop and with no download.
defaults:
  - override /task: vdm_to_cbis
  - override /metrics: basic

experiment: demo
data_dir: ${phantoms.dir}

data:
  spacing_mm: null
  long_side: null
  patch_size: 32
  stride: 16
  patches: {train: 1500, validation: 300, test: 600}
  max_patches_per_image: 40
