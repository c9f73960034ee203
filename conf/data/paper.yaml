# Ahmed et al. (2025), section II.E. docs/reference/preprocessing.md describes each key.
window: none
mask: breast
orient: pixels
spacing_mm: null
long_side: null
enlarge: false # true lets long_side enlarge a smaller image
normalise: minmax
fit: pad
patch_size: 256
stride: 246
min_tissue: 0.99
equalise: true

patches: {train: 1500, validation: 500, test: 3500} # from each domain
max_patches_per_image: 10

batch_size: 1 # on each device
num_workers: 0
pairing: random # or fixed: a source patch always meets the same target patch
augmentation:
  flip: true
  zoom: 1.0
