# @package _global_
defaults:
  - basic

encoders: [inception, resnet50, texture]
