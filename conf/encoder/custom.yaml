custom:
  # package.module:function or file.py:function, which returns a torch.nn.Module.
  factory: null
  weights: null
  size: null
