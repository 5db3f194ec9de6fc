"""How many faults a network can stand: judges of single combinations, and the combinations to judge."""
