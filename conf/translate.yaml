# The `data` keys that the user does not name are taken from the checkpoint.
defaults:
  - train
  - _self_

checkpoint: null # a run's folder, a checkpoint's file or a site's profile
direction: forward # backward goes into the style of the run's source, if the model goes both ways
format: png # PNGs have 16 bits
variants: 1 # translations of each image, with noise from `seed`; refused if the model draws none
strength: 1.0 # 0 is the source, 1 the full translation
tiles:
  size: 512 # in pixels after resampling; a multiple of the network's stride
  overlap: 128 # likewise

force: false # true translates even if the model shifts or inverts its images
pseudonyms: false # replace people and paths by keyed hashes
private_dir: null # the pseudonyms' key and the real names; null is OUTPUT_private
keep_columns: [] # the source table's further columns to keep in spite of pseudonyms
