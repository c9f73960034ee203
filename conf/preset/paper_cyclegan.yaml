# @package _global_
data:
  augmentation:
    zoom: 1.1171875 # 286 / 256
