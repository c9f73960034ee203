accelerator: auto # cpu or gpu
devices: 1 # on each node; auto is every GPU, or two CPU processes
num_nodes: 1
benchmark: false # let cuDNN time its kernels
precision: auto # bf16-mixed on a GPU that has it, otherwise 32-true
memory_format: auto # contiguous or channels_last
compile: false # use torch.compile, which takes minutes at first
cuda_graph: false # on a GPU, run the compiled networks as CUDA graphs

# All in batches.
max_steps: null # null trains for model.epochs; any number stretches the schedule to fit
val_check_interval: null # null validates 20 times, at most every 100 batches
log_every_n_steps: 50

checkpoint_minutes: 30 # last.ckpt is also saved at each validation, and on SIGTERM
ignore_new_images: false # true carries a run on with only the images that it began with
