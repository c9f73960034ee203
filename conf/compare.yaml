runs: null # a folder, below which every scores.json and every job of a sweep is read
output_dir: outputs/comparison_${now:%Y-%m-%d_%H-%M-%S} # an earlier comparison there is replaced
