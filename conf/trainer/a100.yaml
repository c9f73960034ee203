defaults:
  - ddp

accelerator: gpu
precision: bf16-mixed
benchmark: true
