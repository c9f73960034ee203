# The data, their preparation and the split are taken from the (first) checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null # a run or a profile, or several as [A,B]
direction: forward # backward trains on the run's target, and tests on its source

downstream:
  task: auto # lesion where both domains have masks or boxes, otherwise label
  positive: [] # for task=label, the labels that count as positive
  negative: [] # those that count as negative
  ignore: [] # all others that occur

  method: auto # probe, a linear head on the frozen network, unless a key asks for finetune
  classifier: resnet18 # any model of timm, with or without a tag such as .a1_in1k
  pretrained: true # false fine-tunes from random weights
  weights: null # a local file in place of the published one; it must fill all but the last layer
  # the side to which patches are resized. null is a model's fixed size, or 64 for a linear head
  # with a context, or else data.patch_size
  size: null

  seeds: null # this and the next three ask for fine-tuning; null is then [0, 1, 2, 3, 4]
  steps: null # null is 1000
  batch_size: null # null is 32
  lr: null # null is 5.0e-4

  share: 0.5 # the weight of altered copies, in the arms that train on any
  variants: null # translations of each image, if they have noise: 1, or 4 in fine-tuning

  context: 1.5 # a patch's side in diameters of its lesion; null cuts data.patch_size
  per_image: 8 # patches from one image
  max_patches: 4000 # of the source, the target's test people and its others, each

  threshold: null # for predict= in Python: the model's own; null fixes one on the source
