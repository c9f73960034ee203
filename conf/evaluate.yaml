# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null
direction: forward # or backward, from the run's target to its source
split: test # or validation

# In place of a checkpoint: another tool's translations of source.root, scored as they are.
translated: {layout: folder, root: null, where: {}, name: null} # `name` labels it in comparisons
real: {layout: folder, root: null, where: {}} # target images of other people, for the floor
data_range: null # the value that is white in 16-bit files, such as 4095
