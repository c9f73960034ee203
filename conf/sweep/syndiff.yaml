# @package _global_
defaults:
  - override /model: syndiff
  - override /hydra/sweeper: optuna

# The remedy stays on, since the objective does not see a small shift.
hydra:
  sweeper:
    n_trials: 20
    n_jobs: 1 # trials at a time; on a node with several GPUs, as many as fit
    params:
      model.lr: tag(log, interval(5e-5, 1e-3))
      model.discriminator_lr: tag(log, interval(3e-5, 1e-3))
      model.cycle_weight: tag(log, interval(0.5, 1000))
