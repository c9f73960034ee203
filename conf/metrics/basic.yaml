# @package _global_
# Every score that needs no pretrained weights.
encoders: [texture]

metrics:
  batch_size: 16
  extra: [] # registered content scores to add, such as ms_ssim
  normalise_outputs: false
  ssim_window: uniform
  dists: false
  dists_weights: null
  registration: {resampling: fourier, crop: 5} # or linear, which blurs as in the paper
  fid_precision: float64 # or float32
  side_studies: false # KID by subset size, and FID by precision
  kid: {subsets: 50, subset_size: 100}
