from spectrove.tasks.time_steps import TimeStep as Step  # forward # noqa
