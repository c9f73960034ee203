# @package _global_
defaults:
  - override /model: cyclegan
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    n_trials: 20
    n_jobs: 1 # trials at a time; on a node with several GPUs, as many as fit
    params:
      model.lr: tag(log, interval(5e-5, 1e-3))
      model.cycle_weight: tag(log, interval(2, 50))
      model.identity_ratio: interval(0, 1)
