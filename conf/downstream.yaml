# The data, their preparation and the split are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null
direction: forward # or backward: train on the run's target, and test on its source

downstream:
  task: auto # lesion where both domains have masks or boxes, otherwise label
  # For task=label, every label that occurs belongs in one of these.
  positive: []
  negative: []
  ignore: []

  classifier: resnet18 # any model of timm
  pretrained: true # false starts from random weights
  weights: null # a local file in place of the published one
  size: null # the side to which patches are resized; null keeps theirs, if the model allows

  seeds: [0, 1, 2, 3, 4]
  steps: 1000
  batch_size: 32
  lr: 5.0e-4
  share: 0.5 # of a batch that is altered, in the three arms that alter any
  variants: 4 # translations of each patch, for a model that draws noise

  per_image: 8 # patches
  max_patches: 4000 # in each of the two training sets and the test set
