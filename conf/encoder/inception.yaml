inception:
  weights: null
  size: null
