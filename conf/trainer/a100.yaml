defaults:
  - ddp

accelerator: gpu
precision: bf16-mixed
benchmark: true
compile: true
cuda_graph: true
