# Ahmed et al. (2025), section II.E.

# window:N or lut:N applies one of the file's display windows or VOI tables, counted from 0; auto
# takes the first table, else the first window. The mask is found without it
window: none
mask: breast # breast; otsu, for Otsu's threshold alone; or none, for all pixels above 0
# pixels puts the chest wall on the left; tag flips right breasts, if the side is known; or none
orient: pixels
spacing_mm: null # resample to this pixel size
long_side: null # or to this length, if spacing_mm is null or an image's spacing is unknown
enlarge: false # true lets long_side enlarge a smaller image
normalise: minmax # minmax or percentile, inside the mask
# pad fits the grid; crop takes 2224 px square about the breast; resize scales to that; or none
fit: pad
patch_size: 256 # in pixels after resampling
stride: 246 # of the grid of patches
min_tissue: 0.99 # the least share of a patch inside the mask
equalise: true # equalise each patch's histogram

patches:
  train: 1500 # from each domain
  validation: 500 # from each domain
  test: 3500 # from each domain
max_patches_per_image: 10 # null decodes every image, and gives all patches equal odds

batch_size: 1 # on each device
num_workers: 0 # processes that load batches, for a slow filesystem
pairing: random # fixed always shows a source patch with the same target patch
augmentation:
  flip: true # mirror half the patches
  zoom: 1.0 # enlarge by this factor, then crop at random
