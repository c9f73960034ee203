# @package _global_
model: {width: 16}
trainer: {max_steps: 1000, val_check_interval: 250}
