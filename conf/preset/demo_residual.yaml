# @package _global_
model: {width: 12, encoder: null}
trainer: {max_steps: 600, val_check_interval: 200}
