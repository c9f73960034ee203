kind: csv
name: null # of a wandb run
