# An example: each job on one node. Set the partition and account of your cluster.
defaults:
  - submitit_slurm

partition: null
account: null
timeout_min: 1440
gpus_per_node: 1
tasks_per_node: 1 # the job starts a rank for each GPU itself
cpus_per_task: 8
mem_gb: 32
array_parallelism: 12
max_num_timeout: 10 # a job that runs out of time is requeued, and carries on
signal_delay_s: 300
