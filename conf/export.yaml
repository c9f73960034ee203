# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null # a run's folder, or a checkpoint's file
what: null # images is for a progressive GAN
direction: forward # backward exports the run's target patches as the source
