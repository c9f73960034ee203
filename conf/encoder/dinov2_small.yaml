dinov2_small:
  weights: null
  size: null
