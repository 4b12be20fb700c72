# Gap filling: from points or a sparse grid to the whole grid.
name: filling
version: 1.0.0
task: gap-filling
variant: deterministic

# Relative to this file. Their contents enter the contract's hash, and their addresses don't.
files:
  target: air.nc

# The methods are causal, blocks, platform and region.
splitter: {method: blocks, spatial_block_km: 400}
# Estimated from the target. Nothing within both scales of the test data is used for training.
correlation_km: 150
correlation_days: 0.39

metrics: [rmse, mae, bias, acc]  # The first is the primary score.
max_test_evaluations: 1

data:
  variable: t
  track: analysis  # What the target is: reanalysis, analysis or observations.
  # Also: units, step, start, end, lat: [south, north], lon: [west, east].
  # For each file: variable, units, date_format, where, without, statistic, min_count.
  read: {}
  gridded_inputs: false  # With true, points are given as a sparse grid of cell means.

baselines:
  - {name: climatology, settings: {frequency: monthly}}
  - {name: optimal-interpolation, settings: {noise: 0.1, time_days: 0}}

# From here on, written by `spectrove contract check`.
inputs:
- kind: sparse-grid
  variables:
    observed:
      dims: [time, lat, lon]
      units: K
outputs:
- kind: dense-grid
  variables:
    t:
      dims: [time, lat, lon]
      units: K
train: {dataset: filling-a209e89075-train, inputs: 480e3a889b791800016c86f06eecc3e4cced881a7cce049676695029e58423d6,
  truth: 383049d45baab4e0e4c00ac0318b85d72fc7051c2ae3a205a556072edfd598e5}
val: {dataset: filling-a209e89075-val, inputs: 480e3a889b791800016c86f06eecc3e4cced881a7cce049676695029e58423d6,
  truth: 549c73ce6247cd8c5268e2ef96ad61f4bba4bbb5c55c840345ac268755372286}
test: {dataset: filling-a209e89075-test, inputs: 480e3a889b791800016c86f06eecc3e4cced881a7cce049676695029e58423d6,
  truth: 091be55a06ce1700240f6bc76919b9630b6ed6a718118bc929b767c5a6922083}
track: analysis
baseline_scores:
  val:
    climatology: {analysis/rmse: 1.680793, analysis/mae: 1.368018, analysis/bias: -0.03679006}
    optimal-interpolation: {analysis/rmse: 1.548199, analysis/mae: 1.250412, analysis/bias: -0.04294458,
      analysis/acc: 0.4859868}
  test:
    climatology: {analysis/rmse: 1.688695, analysis/mae: 1.371555, analysis/bias: -0.06637238}
    optimal-interpolation: {analysis/rmse: 1.629426, analysis/mae: 1.322108, analysis/bias: -0.06614943,
      analysis/acc: 0.5160362}
draft_hash: b4001e3240e4a413ea66d2a7293e3dc6ef9dda8b1f1660588104b847b86bd125
