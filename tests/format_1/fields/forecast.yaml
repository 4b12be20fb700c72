# Forecast: from a state to later states, scored by lead time.
name: forecast
version: 1.0.0
task: forecast
variant: deterministic

# Relative to this file. Their contents enter the contract's hash, and their addresses don't.
files:
  target: air.nc

# The methods are causal, blocks, platform and region.
splitter:
  method: causal
  train_end: '2020-01-24T18:00:00'
  val_end: '2020-02-01T18:00:00'
# Estimated from the target. Nothing within both scales of the test data is used for training.
correlation_km: 99
correlation_days: 0.39

metrics: [rmse, mae, bias, acc]  # The first is the primary score.
max_test_evaluations: 1

data:
  variable: t
  track: analysis  # What the target is: reanalysis, analysis or observations.
  # Also: units, step, start, end, lat: [south, north], lon: [west, east].
  # For each file: variable, units, date_format, where, without, statistic, min_count.
  read: {}
  leads: [1, 3, 6]  # In time steps.
  history: 3  # How many states, up to the initial time, a model is given.

baselines:
  - {name: persistence, settings: {anomalies: false}}
  - {name: anomaly-persistence, method: persistence, settings: {anomalies: true}}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: linear-trend, settings: {last: 3}}

# From here on, written by `spectrove contract check`.
inputs:
- kind: dense-grid
  variables:
    state:
      dims: [init_time, history, lat, lon]
      units: K
outputs:
- kind: trajectory
  variables:
    t:
      dims: [init_time, lead_time, lat, lon]
      units: K
train: {dataset: forecast-eaadb64238-train, inputs: cf78f5010eb93a07611ddbdfcb21b01569e48430eda75b5acb64de36d5e7b5ef,
  truth: 249de2f92169042a892fad5745bb18905067c7a05b052182b4f289aeddd8b3ed}
val: {dataset: forecast-eaadb64238-val, inputs: f49ed137a8ee312d4884c6fffaf7756241f1e087d576d7db40b35645e6707968,
  truth: 0c60650691aec37cc27b3e31d9dfc60917e1d0996ddddb833ffce86fbe956922}
test: {dataset: forecast-eaadb64238-test, inputs: 8b8ffd57b1ac02d00b7c3ebbf7d133821866b05d6480e62e4c11e628fa5cae00,
  truth: dbf222a00ec7e18e8f96fca395cf6f1ccb5f0703c84fec2bdfb12214bf397dea}
track: analysis
baseline_scores:
  val:
    persistence: {analysis/rmse: 2.639139, analysis/mae: 2.249468, analysis/bias: -0.005882883, analysis/acc: -0.1801166,
      analysis/lead_time=6/rmse: 2.251298, analysis/lead_time=6/mae: 2.061557, analysis/lead_time=6/bias: 0.07232655,
      analysis/lead_time=6/acc: 0.1372012, analysis/lead_time=18/rmse: 2.360737, analysis/lead_time=18/mae: 2.091672,
      analysis/lead_time=18/bias: -0.07526157, analysis/lead_time=18/acc: 0.04606279, analysis/lead_time=36/rmse: 3.202147,
      analysis/lead_time=36/mae: 2.595174, analysis/lead_time=36/bias: -0.01471363, analysis/lead_time=36/acc: -0.7116661}
    anomaly-persistence: {analysis/rmse: 2.639139, analysis/mae: 2.249468, analysis/bias: -0.005882883,
      analysis/acc: -0.1801166, analysis/lead_time=6/rmse: 2.251298, analysis/lead_time=6/mae: 2.061557,
      analysis/lead_time=6/bias: 0.07232655, analysis/lead_time=6/acc: 0.1372012, analysis/lead_time=18/rmse: 2.360737,
      analysis/lead_time=18/mae: 2.091672, analysis/lead_time=18/bias: -0.07526157, analysis/lead_time=18/acc: 0.04606279,
      analysis/lead_time=36/rmse: 3.202147, analysis/lead_time=36/mae: 2.595174, analysis/lead_time=36/bias: -0.01471363,
      analysis/lead_time=36/acc: -0.7116661}
    climatology: {analysis/rmse: 1.735491, analysis/mae: 1.419553, analysis/bias: -0.04154843, analysis/lead_time=6/rmse: 1.735491,
      analysis/lead_time=6/mae: 1.419553, analysis/lead_time=6/bias: -0.04154843, analysis/lead_time=18/rmse: 1.735491,
      analysis/lead_time=18/mae: 1.419553, analysis/lead_time=18/bias: -0.04154843, analysis/lead_time=36/rmse: 1.735491,
      analysis/lead_time=36/mae: 1.419553, analysis/lead_time=36/bias: -0.04154843}
    linear-trend: {analysis/rmse: 8.295189, analysis/mae: 6.142603, analysis/bias: -0.06625109, analysis/acc: -0.368146,
      analysis/lead_time=6/rmse: 3.674905, analysis/lead_time=6/mae: 3.397101, analysis/lead_time=6/bias: 0.146456,
      analysis/lead_time=6/acc: -0.03767798, analysis/lead_time=18/rmse: 6.233685, analysis/lead_time=18/mae: 5.089344,
      analysis/lead_time=18/bias: -0.2760789, analysis/lead_time=18/acc: 0.08820894, analysis/lead_time=36/rmse: 12.41236,
      analysis/lead_time=36/mae: 9.941366, analysis/lead_time=36/bias: -0.06913042, analysis/lead_time=36/acc: -0.7916902}
  test:
    persistence: {analysis/rmse: 2.525224, analysis/mae: 2.12865, analysis/bias: 0.01279252, analysis/acc: -0.1537117,
      analysis/lead_time=6/rmse: 2.147519, analysis/lead_time=6/mae: 1.9359, analysis/lead_time=6/bias: 0.0002815028,
      analysis/lead_time=6/acc: 0.163107, analysis/lead_time=18/rmse: 2.285521, analysis/lead_time=18/mae: 1.979928,
      analysis/lead_time=18/bias: 0.006200036, analysis/lead_time=18/acc: 0.05400358, analysis/lead_time=36/rmse: 3.048742,
      analysis/lead_time=36/mae: 2.470123, analysis/lead_time=36/bias: 0.03189603, analysis/lead_time=36/acc: -0.6750436}
    anomaly-persistence: {analysis/rmse: 2.525224, analysis/mae: 2.12865, analysis/bias: 0.01279252,
      analysis/acc: -0.1537117, analysis/lead_time=6/rmse: 2.147519, analysis/lead_time=6/mae: 1.9359,
      analysis/lead_time=6/bias: 0.0002815028, analysis/lead_time=6/acc: 0.163107, analysis/lead_time=18/rmse: 2.285521,
      analysis/lead_time=18/mae: 1.979928, analysis/lead_time=18/bias: 0.006200036, analysis/lead_time=18/acc: 0.05400358,
      analysis/lead_time=36/rmse: 3.048742, analysis/lead_time=36/mae: 2.470123, analysis/lead_time=36/bias: 0.03189603,
      analysis/lead_time=36/acc: -0.6750436}
    climatology: {analysis/rmse: 1.661511, analysis/mae: 1.345826, analysis/bias: -0.01333798, analysis/lead_time=6/rmse: 1.661511,
      analysis/lead_time=6/mae: 1.345826, analysis/lead_time=6/bias: -0.01333798, analysis/lead_time=18/rmse: 1.661511,
      analysis/lead_time=18/mae: 1.345826, analysis/lead_time=18/bias: -0.01333798, analysis/lead_time=36/rmse: 1.661511,
      analysis/lead_time=36/mae: 1.345826, analysis/lead_time=36/bias: -0.01333798}
    linear-trend: {analysis/rmse: 7.946364, analysis/mae: 5.902553, analysis/bias: -0.01611163, analysis/acc: -0.3391089,
      analysis/lead_time=6/rmse: 3.51161, analysis/lead_time=6/mae: 3.231039, analysis/lead_time=6/bias: -0.00540324,
      analysis/lead_time=6/acc: -0.007496351, analysis/lead_time=18/rmse: 6.102218, analysis/lead_time=18/mae: 4.978419,
      analysis/lead_time=18/bias: -0.01972692, analysis/lead_time=18/acc: 0.09468752, analysis/lead_time=36/rmse: 11.82648,
      analysis/lead_time=36/mae: 9.498201, analysis/lead_time=36/bias: -0.02320474, analysis/lead_time=36/acc: -0.750426}
draft_hash: 2b6bffc95fde8b6cadccb93e1c5a90bfef508ec82650a9a0de74b4a415221ab9
