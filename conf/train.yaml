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

data_dir: data # holds the public datasets, in vdm/, cmmd/ and cbis/
output_dir: outputs/${now:%Y-%m-%d_%H-%M-%S} # an empty folder, or one in which to carry on
# headers, patches and features; it holds patient data, and is safe to delete
cache_dir: outputs/cache
workers: null # processes that decode images; null is one per core

seed: 0 # weights, batches and noise
split_seed: 0 # who is in which split, and which patches are drawn

test: true # score the test people after training; searches turn it off
prune: true # in an Optuna study, stop trials that lag behind the finished ones

selection:
  encoder: null # whose Fréchet distance chooses best.ckpt; null is the first of `encoders`
  min_ssim: 0.5 # below this SSIM to the source, style earns a checkpoint nothing
  by_verdict: true # nor does it unless the limits on content, lesions and shift are met
  checkpoint: best # which one is scored on the test people

verdict:
  max_style_ratio: 1.5 # how far grain, detail and contrast may be from the target's, either way
  max_brightness_gap: 0.15 # how far mean brightness may be from the target's
  min_gap_closed: 0.25 # the share of the gap in style that must be closed
  max_unexplained: 5 # the largest structure or spot added or removed, in 9 of 10 patients
  max_unexplained_anywhere: 10 # the same, in any patient
  max_periodic_peak: 5 # the strongest added wave, over what chance or the target gives
  max_invented_texture: 0.08 # texture that is neither the source's nor grain
  min_detail_kept: 0.4 # the share of fine detail that must come from the source
  max_clipped_share: 0.12 # tissue that has become flat white or black
  min_lesion_gain: 0.6 # a lesion's least contrast, over what the change of scanner predicts
  max_lesion_gain: 1.5 # its greatest contrast, likewise
  max_lesion_distortion: 0.25 # the change of shape in an annotated lesion, over its contrast
  max_shift_px: 0.5 # how far tissue may move
  # Limits of your own on the paper's scores, which an honest change of scanner moves too.
  min_ssim: null # an optional limit on `ssim_registered`
  min_ssim_p5: null # on `ssim_registered_p5`
  max_inverted_share: null # on `inverted_share`
  min_lesion_retention: null # on `lesion_retention_p5`
  max_added_spot_share: null # on `added_spot_share`
  max_shift_px_p95: null # on `shift_px_p95`

sets:
  per_arm: false # also give a translator's arms the scores of whole sets
  # The verdict on a set that has no source.
  max_variety_lost: 0.5 # the limit on `variety_lost`
  max_twin_share: 0.2 # the limit on `twin_share`
  copy_likeness: 0.75 # the likeness from which an image is a copy or a twin

report:
  shareable: false # true leaves every image and identifier out of report.html

phantoms:
  people: 48 # in each dataset of experiment=demo
  long_side: 512 # in pixels
  seed: 0 # their anatomy and grain
  # a dataset that is looked for here is written first
  dir: ${cache_dir}/phantoms/v2_${.people}_${.long_side}_${.seed}
