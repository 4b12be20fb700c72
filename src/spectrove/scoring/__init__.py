"""From predictions to a report. Start at `scorer`, whose docstring gives the route."""
