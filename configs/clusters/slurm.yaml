# spectrove build ch4-t1-train-v1-50k --cluster slurm.yaml --root /scratch/me/data
#
# The keys under `slurm` are dask-jobqueue's, and describe one job.
jobs: 4
jobqueue:
  slurm:
    cores: 8
    processes: 4
    memory: 8GB
    walltime: "01:00:00"
    # queue: compute
    # account: my-project
    # interface: ib0
    # log-directory: logs
    # job-script-prologue: [module load python]
