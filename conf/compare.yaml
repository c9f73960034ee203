runs: null # a folder, below which every scores.json is read
output_dir: outputs/comparison_${now:%Y-%m-%d_%H-%M-%S}
