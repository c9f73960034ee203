run: null # the output_dir of `train` or `evaluate`
report:
  shareable: null # true leaves every image and identifier out; null is as the run had it
