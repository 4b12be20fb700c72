# Discretization: from points to the grid cells that hold them.
$head

baselines:
  - {name: cell-mean, method: persistence}
  - {name: climatology, settings: {frequency: monthly}}
  - {name: optimal-interpolation, settings: {noise: 0.1, time_days: 0}}
