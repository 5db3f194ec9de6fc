"""`reproduce`: the claims of five papers, measured again. Each paper has a module, loaded when needed."""

from mpiemu.experiments.papers.command import PAPERS, reproduce

__all__ = ["PAPERS", "reproduce"]
