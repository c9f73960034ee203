texture:
  weights: null
  size: null
