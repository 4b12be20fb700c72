# Gap filling: from points or a sparse grid to the whole grid.
$head
  gridded_inputs: false  # With true, points are given as a sparse grid of cell means.

baselines:
  - {name: climatology, settings: {frequency: monthly}}
  - {name: optimal-interpolation, settings: {noise: 0.1, time_days: 0}}
