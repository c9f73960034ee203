defaults:
  - _self_
  - domain@source: folder
  - domain@target: folder
  - data: whole
  - model: cyclegan
  - encoder:
      [inception, resnet18, resnet50, dinov2_small, dinov2_large, clip, texture, glcm, gabor, custom]
  - metrics: paper
  - trainer: default
  - logger: csv
  - task: folders
  - experiment: null
  - sweep: null
  # An experiment's size for one model.
  - optional preset: ${experiment}_${model}

data_dir: data
output_dir: outputs/${now:%Y-%m-%d_%H-%M-%S}
cache_dir: outputs/cache # patches and features, shared between runs
workers: null # processes that decode images; null is one per core

seed: 0 # weights, batches and noise
split_seed: 0 # who is in which split, and which patches are drawn

test: true # score the test people after training; searches turn it off
prune: true # in an Optuna study, stop trials that lag behind the finished ones

selection:
  encoder: null # whose Fréchet distance chooses best.ckpt; null is the first of `encoders`
  min_ssim: 0.5 # below this, style earns nothing
  by_verdict: true # likewise unless content, lesions and shift hold
  checkpoint: best # or last: which one is scored on the test people

verdict:
  max_style_ratio: 1.5
  max_brightness_gap: 0.15
  min_gap_closed: 0.25
  max_unexplained: 5
  max_unexplained_anywhere: 10
  max_periodic_peak: 5
  max_invented_texture: 0.08
  min_detail_kept: 0.4
  max_clipped_share: 0.12
  min_lesion_gain: 0.6
  max_lesion_gain: 1.5
  max_lesion_distortion: 0.25
  max_shift_px: 0.5
  # Limits of your own on the paper's scores, which an honest change of scanner moves too.
  min_ssim: null
  min_ssim_p5: null
  max_inverted_share: null
  min_lesion_retention: null
  max_added_spot_share: null
  max_shift_px_p95: null

sets:
  per_arm: false # also give a translator's arms the scores of whole sets
  # The verdict on a set that has no source.
  max_variety_lost: 0.5
  max_twin_share: 0.2
  copy_likeness: 0.75

report:
  shareable: false # true leaves every image and identifier out of report.html

# A dataset that is looked for in `dir` is written there first.
phantoms:
  people: 48
  long_side: 512
  seed: 0
  dir: ${cache_dir}/phantoms/v2_${.people}_${.long_side}_${.seed}
