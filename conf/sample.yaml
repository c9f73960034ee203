# The training images are found by the keys of the checkpoint's run, unless the user names others.
defaults:
  - train
  - _self_

checkpoint: null
count: 100
seed: 0
# What is null is drawn as often as it occurred in training.
view: null # one of the run's model.views
size: null # the share of the frame that the breast covers
withhold_copies: true # false needs no training images, and may write a patient's image
