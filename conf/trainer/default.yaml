accelerator: auto # gpu is CUDA
devices: 1 # on each node; auto is every GPU, or two CPU processes
num_nodes: 1 # needed only for ranks that are started by hand
benchmark: false # let cuDNN time its kernels
precision: auto # bf16-mixed on a GPU that has it, otherwise 32-true
memory_format: auto # auto is channels_last on a CPU, and on a GPU if compiled
compile: false # use torch.compile, which takes minutes at first
cuda_graph: false # on a GPU, run the compiled networks as CUDA graphs

max_steps: null # in batches; null trains for model.epochs, and a number stretches the schedule
val_check_interval: null # in batches; null validates 20 times, at most every 100
log_every_n_steps: 50 # in batches

checkpoint_minutes: 30 # between saves of last.ckpt, besides each validation and SIGTERM
ignore_new_images: false # true carries a run on with only the images that it began with
