custom:
  # for encoder.custom alone. It is package.module:function or file.py:function, and is run
  factory: null
  weights: null # a .pth or .safetensors state dict that fits the network exactly
  size: null # the side to which images are resized; null is the encoder's own
