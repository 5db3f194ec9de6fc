"""Computations that see the whole machine, among them the planners behind advice."""
