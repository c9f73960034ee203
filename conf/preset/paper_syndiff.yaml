# @package _global_
data:
  pairing: fixed
  augmentation:
    flip: false
