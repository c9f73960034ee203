# Keys that the user does not name are taken from the checkpoint's run.
defaults:
  - train
  - _self_

checkpoint: null # a run's folder, or a checkpoint's file
direction: forward # backward goes from the run's target to its source
split: test # whose images are scored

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
translated: {<<: *folder, name: null} # the tool's output; translated.name labels it in comparisons
# the training images, where a set is searched for copies
trained_on: {<<: *folder, special_images: true}
# the stored value that is white, such as 4095, in every file that can hold it. null is each type's
# largest. source.data_range, and likewise for each folder, outranks it
data_range: null
