resnet18:
  weights: null
  size: null
