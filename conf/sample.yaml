# The training images are found by the keys of the checkpoint's run, unless the user names others.
defaults:
  - train
  - _self_

checkpoint: null # a progressive GAN's run, or its checkpoint
count: 100 # images to write
# an image's latent depends only on this and its number, so two views can share theirs. The run's
# split_seed gives the samples that it scored
seed: 0
view: null # one of the run's model.views; null draws them as often as they occurred in training
size: null # the share of the frame that the breast covers, within training's range; null likewise
withhold_copies: true # false needs no training images, so treat its samples as patient data
