# @package _global_
defaults:
  - basic

encoders: [resnet18]
