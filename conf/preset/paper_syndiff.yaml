# @package _global_
model:
  remedy: false

data:
  pairing: fixed
  augmentation:
    flip: false
