gabor:
  weights: null
  size: null
