# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null
direction: forward # or backward, from the run's target to its source
split: test # or validation

# In place of a checkpoint: another tool's images, scored as they are. With source.root they are
# its translations, and without it a set to compare with target.root.
real: &folder # target images of other patients, for the floor
  layout: folder
  root: null
  where: {}
  person_pattern: null
  infer_person: true
  special_images: false
  spacing_mm: null
translated: {<<: *folder, name: null} # `name` labels it in comparisons
trained_on: {<<: *folder, special_images: true} # where a set is searched for copies
data_range: null # the value that is white in 16-bit files, such as 4095
