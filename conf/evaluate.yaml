# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null
direction: forward # or backward, from the run's target to its source
split: test # or validation
