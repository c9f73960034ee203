# The data, their preparation and the split are taken from the (first) checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null # a run or a profile, or several as [A,B]
direction: forward # or backward: train on the run's target, and test on its source

downstream:
  task: auto # lesion where both domains have masks or boxes, otherwise label
  # For task=label, every label that occurs belongs in one of these.
  positive: []
  negative: []
  ignore: []

  method: auto # probe, a linear head on the frozen network, unless a key asks for finetune
  classifier: resnet18 # any model of timm
  pretrained: true # false fine-tunes from random weights
  weights: null # a local file in place of the published one
  size: null # the side to which patches are resized

  # Any of these asks for fine-tuning.
  seeds: null # [0, 1, 2, 3, 4]
  steps: null # 1000
  batch_size: null # 32
  lr: null # 5.0e-4

  share: 0.5 # the weight of altered copies, in the arms that train on any
  variants: null # translations of each image, if they have noise: 1, or 4 in fine-tuning

  context: 1.5 # a patch's side in diameters of its lesion; null cuts data.patch_size
  per_image: 8 # patches
  max_patches: 4000 # of the source, the target's test people and its others, each

  threshold: null # for predict= in Python: the model's own; null fixes one on the source
