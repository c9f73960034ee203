defaults:
  - downstream
