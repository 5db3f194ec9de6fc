"""Topologies, addresses, faults and file readers."""
