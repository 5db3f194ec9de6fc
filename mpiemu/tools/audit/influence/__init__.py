"""The influence radius: how far from a fault a processor acts differently because of it."""
