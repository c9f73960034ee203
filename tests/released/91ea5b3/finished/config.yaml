data_dir: /tmp/pinned/data
output_dir: /tmp/pinned/finished
cache_dir: /tmp/pinned/cache
workers: 1
seed: 0
split_seed: 0
test: true
selection:
  encoder: null
  min_ssim: 0.5
  checkpoint: best
verdict:
  min_gap_closed: 0.25
  min_ssim: 0.8
  min_ssim_p5: 0.4
  max_inverted_share: 0.05
  min_lesion_retention: 0.8
  max_added_spot_share: 0.05
  max_shift_px: 0.5
  max_shift_px_p95: 1.5
sets:
  per_arm: false
  max_variety_lost: 0.5
  max_twin_share: 0.2
  copy_likeness: 0.75
report:
  shareable: false
phantoms:
  people: 48
  long_side: 512
  seed: 0
  dir: /tmp/pinned/cache/phantoms/v2_48_512_0
source:
  layout: folder
  root: /tmp/pinned/source
  where: {}
  mask: null
target:
  layout: folder
  root: /tmp/pinned/target
  where: {}
  mask: null
data:
  window: none
  mask: breast
  orient: pixels
  spacing_mm: 1.5
  long_side: 160
  normalise: percentile
  fit: pad
  patch_size: 32
  stride: 8
  min_tissue: 0.5
  equalise: false
  patches:
    train: 8
    validation: 4
    test: 4
  max_patches_per_image: 40
  batch_size: 2
  num_workers: 0
  pairing: random
  augmentation:
    flip: true
    zoom: 1.0
model:
  name: residual
  epochs: 20
  min_ssim: 0.87
  min_retention: 0.87
  encoder: null
  width: 2
  lr: 0.004
encoder:
  inception:
    weights: null
    size: null
  resnet18:
    weights: null
    size: null
  resnet50:
    weights: null
    size: null
  dinov2_small:
    weights: null
    size: null
  dinov2_large:
    weights: null
    size: null
  clip:
    weights: null
    size: null
  texture:
    weights: null
    size: null
  glcm:
    weights: null
    size: null
  gabor:
    weights: null
    size: null
  custom:
    factory: null
    weights: null
    size: null
encoders:
- texture
metrics:
  batch_size: 16
  normalise_outputs: false
  ssim_window: uniform
  dists: false
  dists_weights: null
  registration:
    resampling: fourier
    crop: 5
  fid_precision: float64
  side_studies: false
  kid:
    subsets: 2
    subset_size: 2
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  benchmark: false
  precision: 32-true
  memory_format: auto
  compile: false
  cuda_graph: false
  max_steps: 6
  val_check_interval: 6
  log_every_n_steps: 1
  checkpoint_minutes: 30
logger:
  name: csv
task: folders
