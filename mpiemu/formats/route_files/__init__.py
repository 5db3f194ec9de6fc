"""The unicast forwarding tables of InfiniBand switches."""
