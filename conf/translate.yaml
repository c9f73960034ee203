# The `data` keys that the user does not name are taken from the checkpoint.
defaults:
  - train
  - _self_

checkpoint: null
direction: forward # or backward, into the style of the run's source
format: png # or dicom
variants: 1 # translations of each image, for a model that draws noise
strength: 1.0 # 0 is the source, 1 the full translation
tiles: {size: 512, overlap: 128} # in pixels after resampling

force: false # true translates even if the model shifts or inverts its images
pseudonyms: false
private_dir: null # the pseudonyms' key and the real names; null is OUTPUT_private
keep_columns: [] # the source table's further columns to keep in spite of pseudonyms
