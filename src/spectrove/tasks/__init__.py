"""The six geophysical tasks: from a user's files to the datasets of a contract."""
