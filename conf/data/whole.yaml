# For models that will translate whole images: one scale, one tone range per image, the skin line.
defaults:
  - paper

spacing_mm: 0.1
normalise: percentile
stride: 128
min_tissue: 0.5
equalise: false
max_patches_per_image: 40
