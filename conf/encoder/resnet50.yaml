resnet50:
  weights: null
  size: null
