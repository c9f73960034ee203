accelerator: auto # cpu or gpu
devices: 1
precision: auto # bf16-mixed on a GPU that has it, otherwise 32-true
memory_format: auto # contiguous or channels_last

# All in batches.
max_steps: null # null trains for model.epochs; any number stretches the schedule to fit
val_check_interval: null # null validates 20 times, at most every 100 batches
log_every_n_steps: 50
