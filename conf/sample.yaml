checkpoint: null
output_dir: outputs/${now:%Y-%m-%d_%H-%M-%S}

count: 100
seed: 0
# What is null is drawn as often as it occurred in training.
view: null # one of the run's model.views
size: null # the share of the frame that the breast covers

trainer:
  accelerator: auto # cpu or gpu
