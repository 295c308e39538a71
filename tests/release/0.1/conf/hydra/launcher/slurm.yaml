# One Slurm array task per cell. Needs the slurm extra, and `out` on a shared file system.
defaults:
  - submitit_slurm
  - _self_

partition: null
timeout_min: 60
cpus_per_task: ${threads}
mem_gb: 4
array_parallelism: 64
