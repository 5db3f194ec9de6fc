"""Topologies in plain Python, as users write them: validating them, and deriving what they lack."""
