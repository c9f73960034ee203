# @package _global_
defaults:
  - override /model: residual
  - override /hydra/sweeper: optuna

# The bounds are left out, since the objective would only ever loosen them.
hydra:
  sweeper:
    n_trials: 12
    n_jobs: 1 # trials at a time; on a node with several GPUs, as many as fit
    params:
      model.lr: tag(log, interval(5e-4, 1e-2))
      model.width: choice(16, 32, 48)
