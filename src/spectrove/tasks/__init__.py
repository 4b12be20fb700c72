"""The six geophysical tasks: from a user's files to the datasets of a contract.

Start at `task`, which is all that the core calls. A NetCDF file becomes datasets in this order:

1. `recipe` checks the contract against its task, hashes the files and names the datasets.
2. `opening` finds the file's variable, coordinates and times.
3. `reading` gives its values as a `Grid` or as `Points` (see `fields`), in the benchmark's units.
   On the way, `screening` spots fill values and profiles, and `time_steps` resamples in time.
4. `prepared_data` crops every file alike, and gives each value of the target to one split.
5. `leaks` refuses inputs that hold the test labels.
6. `cutting` lays out each split's inputs and labels, which the core then builds. A default prior
   comes from `seasonal_means`, and the anomaly correlation's base from `acc_climatology`.

Before that, `drafting` writes a first contract. After it come `baselines` and `plots`.
"""
