# Reanalysis: from a window of observations, and a prior at its start, to the states over it.
# Without files.prior, the prior is the training data's mean by month and hour.
$head
  window: 6  # In time steps.

baselines:
  - {name: persistence, settings: {source: latest-analysis, anomalies: true}}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: optimal-interpolation, settings: {noise: 0.1}}
