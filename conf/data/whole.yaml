# For models that will translate whole images: one scale, one tone range per image, the skin line.
defaults:
  - paper

spacing_mm: 0.1
long_side: 2560 # where an image's spacing is unknown
normalise: percentile
stride: 128
min_tissue: 0.5
equalise: false
max_patches_per_image: 40
