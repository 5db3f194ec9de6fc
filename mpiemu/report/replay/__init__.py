"""Showing a run: the replay page, the still picture and the traces. Each is a sink for the same frames."""
