# Forecast: from a state to later states, scored by lead time.
$head
  leads: $leads  # In time steps.
  history: $history  # How many states, up to the initial time, a model is given.
  # Steps between scored starts. Keep it at the longest lead plus history or more, to hide labels.
  every: $every

baselines:
  - {name: persistence, settings: {anomalies: false}}
  - {name: anomaly-persistence, method: persistence, settings: {anomalies: true}}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: linear-trend, settings: {last: $history}}
