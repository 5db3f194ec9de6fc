"""Rounds, link queues, placement, the two backends and the MPI transport."""
