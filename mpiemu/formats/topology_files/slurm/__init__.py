"""The tree of switches that Slurm knows, from its configuration or from scontrol."""

from mpiemu.formats.topology_files.builder import Format
from mpiemu.formats.topology_files.slurm import conf, topology_yaml
from mpiemu.formats.topology_files.slurm.conf import included_files

__all__ = ["FORMATS", "included_files"]

FORMATS = (
    Format("slurm", conf.recognises, conf.read),
    Format("slurm-yaml", topology_yaml.SIGNATURE.match, topology_yaml.read),
)
