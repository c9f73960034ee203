clip:
  weights: null
  size: null
