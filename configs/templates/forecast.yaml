# Forecast: from a state to later states, scored by lead time.
$head
  leads: [1, 3, 6]  # In time steps.
  history: 3  # How many states, up to the initial time, a model is given.

baselines:
  - {name: persistence, settings: {anomalies: false}}
  - {name: anomaly-persistence, method: persistence, settings: {anomalies: true}}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: linear-trend, settings: {last: 3}}
