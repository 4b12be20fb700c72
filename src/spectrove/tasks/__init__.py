"""The six geophysical tasks: from a user's files to the datasets of a contract.

The core calls `task`. A file then becomes datasets in this order:

1. `recipe` checks the contract against its task, hashes the files and names the datasets.
2. `opening` finds a file's variable, coordinates and times.
3. `values` reads it as a `Grid` or as `Points` (both in `fields`), with NaN for gaps.
   `screening` spots undeclared fill values and vertical profiles.
4. `variables` settles what kind of quantity it is, and converts its units and calendar.
5. `time_steps` and `extent` bring it to the benchmark's time step, period and region.
6. `splitting` gives each value of the target to training, validation or test.
7. `cutting` puts each split's inputs and labels into a `cut_dataset`, which the core builds.
   Priors come from `climatology`, and the anomaly correlation's base from `acc_climatology`.
8. `leaks` refuses inputs that hold the test labels, and measures such leaks for the audit.

`drafting`, `split_proposals` and `samples` write a first contract, and `split_map` draws a split.
"""
