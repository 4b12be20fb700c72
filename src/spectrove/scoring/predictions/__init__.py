"""Reading and writing predictions. Start at `reader.open_predictions`."""
