kind: tensorboard
name: null # of a wandb run
