dinov2_large:
  weights: null
  size: null
