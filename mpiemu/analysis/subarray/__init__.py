"""Virtual subarrays: a smaller fault-free mesh or torus laid over a faulty one, after Yeh and Parhami."""

from mpiemu.analysis.subarray.embedding import Subarray
from mpiemu.analysis.subarray.health import Health
from mpiemu.analysis.subarray.search import Choice, find_subarrays, require_lasting_faults

__all__ = ["Choice", "Health", "Subarray", "find_subarrays", "require_lasting_faults"]
