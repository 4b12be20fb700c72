# spectrove build ch4-t1-train-v1-50k --cluster pbs.yaml --root /scratch/me/data
#
# The keys under `pbs` are dask-jobqueue's, and describe one job.
jobs: 4
jobqueue:
  pbs:
    cores: 8
    processes: 4
    memory: 8GB
    resource-spec: select=1:ncpus=8:mem=8GB
    walltime: "01:00:00"
    # Workers need your environment for any S3 credentials.
    job-extra-directives: [-V]
    # queue: regular
    # account: my-project
    # interface: ib0
    # log-directory: logs
