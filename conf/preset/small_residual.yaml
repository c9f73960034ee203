# @package _global_
model: {width: 16}
trainer: {max_steps: 600, val_check_interval: 200}
