kind: wandb # set by logger=NAME
name: null # null is the task and the model; a sweep adds each job's settings
tags: [] # beside the task, the model and the experiment
project: mammostyle # as in wandb
entity: null # null is your own
group: null # a sweep's jobs get one of their own
mode: online # without a key or a connection it logs offline anyway
share_patient_data: false # true also uploads pictures, paths and file names
