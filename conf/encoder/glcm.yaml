glcm:
  weights: null
  size: null
