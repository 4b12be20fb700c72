"""From recipes to stores: planning, running and resuming builds."""
