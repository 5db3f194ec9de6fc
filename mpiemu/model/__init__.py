"""All that a protocol may see."""
