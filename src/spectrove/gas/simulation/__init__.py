"""The physics and the noise of simulated gas sensors."""
