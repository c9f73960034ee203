# @package _global_
model:
  name: residual
  epochs: 20
  physical: true # start from the physical fit; false starts from a tone curve
  min_ssim: 0.87 # trades style against content: lower gives more of the target's style
  min_retention: 0.87 # of a planted lesion's contrast
  max_retention: 1.15 # null is no ceiling
  max_unexplained: 0.05 # change that no scanner explains, over a patch's own detail; or null
  encoder: resnet18 # whose features are matched: resnet18, resnet50, or null for no weights
  width: 32
  lr: 4.0e-3

data:
  batch_size: 8 # style is compared between batches, so they cannot be tiny
