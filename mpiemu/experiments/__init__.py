"""The commands, as functions: each puts together a network, a protocol, the engine and the checkers."""
