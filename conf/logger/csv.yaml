kind: csv # set by logger=NAME
name: null # of a wandb run
