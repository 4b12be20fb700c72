name: $name
version: 1.0.0
task: $task
variant: $variant

# Relative to this file. Their contents enter the contract's hash, and their addresses don't.
files:$files

# The methods are causal, blocks, platform and region.
splitter:$splitter
# Estimated from the training data. Buffers keep the splits this far apart, in space or in time.
correlation_km: $km
correlation_days: $days

metrics: [$metrics]  # The first is the primary score.
max_test_evaluations: 1

data:$data
  track: $track  # What the target is: reanalysis, analysis or observations.
  # Also: units, step, start, end, lat: [south, north], lon: [west, east].
  # For each file: variable, units, date_format, where, without, within, missing,
  # quantity, anomalies, statistic, min_count.
  read:$read
