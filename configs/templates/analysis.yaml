# Analysis: from observations and a prior state to the state at that time.
# Without files.prior, the prior is the training data's mean by month and hour.
$head

baselines:
  - {name: persistence, settings: {source: latest-analysis}}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: optimal-interpolation, settings: {noise: 0.1, time_days: 0}}
