"""The checks that test_cuda.py runs in processes of their own, as numba picks its CUDA target on import."""

import os
import site
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

if __name__ == "__main__":
    site.addsitedir(sys.argv[2])  # unlike PYTHONPATH, this reads the .pth file that enables numba-cuda
    # NVIDIA's libraries are looked for in these folders alone.
    site.getsitepackages = partial(list, [sys.argv[2], *site.getsitepackages()])

import numpy as np
import pytest

from mpiemu.analysis.tolerance import cuda as gpu
from mpiemu.analysis.tolerance.fattree import FatTreeJudge
from mpiemu.errors import InputError
from mpiemu.network.fattree import FatTree


def draw(random, ids, faults, rows):
    return np.array([random.permutation(ids)[:faults] for _ in range(rows)], np.int32).reshape(rows, faults)


def agrees_with_the_cpu():
    random = np.random.default_rng(0)
    # The last three have more routes than a word has bits, and in two of them ranges straddle words.
    for k, n, rows in [(4, 2, 8), (2, 3, 12), (3, 3, 6), (2, 5, 3), (6, 3, 1), (33, 2, 1), (2, 7, 1)]:
        shape = FatTree(k, n)
        on_cpu, on_gpu, seen = FatTreeJudge(shape), gpu.cuda_judge(shape, 5), 0
        links = on_cpu.links
        for dead in [
            (0, 0),
            (1, 0),
            (0, links * (7 if k > 4 else 2) // 10),
            (shape.switches // 6, links // 9),
        ]:
            faults = draw(random, shape.switches, dead[0], rows), draw(random, links, dead[1], rows)
            expected = on_cpu.count(*faults)
            assert on_gpu.count(*faults).tolist() == expected.tolist(), (k, n, dead)
            seen += expected.sum()
        assert seen, (k, n)


def splits_what_does_not_fit():
    from numba import cuda

    shape, random = FatTree(2, 3), np.random.default_rng(1)
    judge, faults = gpu.cuda_judge(shape, 0), (draw(random, 12, 1, 11), draw(random, 32, 5, 11))
    context = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=1000))
    with patch.object(cuda, "current_context", lambda: context), ThreadPoolExecutor(2) as threads:
        assert judge.combinations_per_launch(6) == 3
        for counts in threads.map(lambda _: judge.count(*faults), range(2)):
            assert counts.tolist() == FatTreeJudge(shape).count(*faults).tolist()
        with pytest.raises(InputError, match="GB free"):
            gpu.cuda_judge(FatTree(8, 3), 0)


def deals_gpus_to_ranks():
    from numba import cuda

    with patch.object(cuda, "gpus", "abc"), patch.object(gpu, "CudaJudge", lambda _, device: device):
        with patch.dict(os.environ, clear=True):
            assert [gpu.cuda_judge(FatTree(2, 2), rank) for rank in range(4)] == [*"abca"]
        with patch.dict(os.environ, OMPI_COMM_WORLD_LOCAL_RANK="4", SLURM_LOCALID="0"):
            assert gpu.cuda_judge(FatTree(2, 2), 9) == "b"


def simulated():
    agrees_with_the_cpu()
    splits_what_does_not_fit()
    deals_gpus_to_ranks()


def without_a_gpu():
    from numba import cuda, int32, int64, uint32

    from mpiemu.analysis.tolerance import cuda_kernels as kernels

    with pytest.raises(InputError, match="no usable NVIDIA GPU"):
        gpu.cuda_judge(FatTree(2, 3), 0)

    routes, table = uint32[:, :, :, ::1], int64[::1]
    for kernel, signature, instruction in [
        (kernels.open_routes, (routes, uint32[::1], int64), "st.global"),
        (kernels.close_routes, (routes, int32[:, ::1], int64, table, table), "and.b32"),
        (kernels.count_pairs, (routes, table, table, table), "add.u64"),
    ]:
        ptx, _ = cuda.compile_ptx(kernel, signature, device=False, abi="numba", cc=(7, 5))
        assert ".entry" in ptx and instruction in ptx, kernel.__name__


if __name__ == "__main__":
    globals()[sys.argv[1]]()
