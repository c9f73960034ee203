# @package _global_
# Every score that needs no pretrained weights.
encoders: [texture] # whose features give the style distances

metrics:
  batch_size: 16 # images scored at a time; it changes no result
  extra: [] # registered content scores to add, such as ms_ssim
  # stretch each translation and baseline to [0, 1] first, as the paper does. That hides errors of
  # brightness
  normalise_outputs: false
  ssim_window: uniform # uniform is scikit-image's, and gaussian the original
  dists: false # also score DISTS, which needs VGG16
  dists_weights: null # a local file of VGG16's weights
  registration:
    resampling: fourier # linear blurs, as in the paper
    crop: 5 # pixels dropped from each side
  fid_precision: float64 # float32 shows the rounding error of the usual route
  # the paper's two, with timings. They are KID by subset size, and FID by precision
  side_studies: false
  kid:
    subsets: 50 # draws for the kernel distance
    subset_size: 100 # images of each set in a draw
