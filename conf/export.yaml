# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null
what: null # patches or translator; for a progressive GAN, images
direction: forward # or backward, which exports the run's target patches as the source
