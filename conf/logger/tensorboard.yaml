kind: tensorboard # set by logger=NAME
name: null # of a wandb run
