site_name: spectrove
site_description: Scientific benchmarks as cloud-native data
theme: readthedocs
nav:
  - index.md
  - Use a benchmark:
      - own-model.md
      - training.md
      - predictions.md
      - baselines.md
      - catalog.md
      - from-spektran.md
      - amlec.md
  - Make one:
      - own-spectra.md
      - own-data.md
      - own-instrument.md
      - own-benchmark.md
      - splits.md
      - geo-tasks.md
      - geo-files.md
      - extending.md
      - audit.md
      - challenges.md
      - mirrors-and-clusters.md
  - Reference:
      - reference.md
      - contracts.md
      - metrics.md
      - gas-physics.md
      - atmosphere.md
      - store-format.md
      - performance.md
      - architecture.md
      - credits.md
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: overview.py
