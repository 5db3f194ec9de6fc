"""The same workloads on other tools, written to be as fast as those tools allow."""

from time import perf_counter

import numpy as np
import simpy


def simpy_hops_per_second(dimensions, packets):
    """Dimension-order routing of uniform traffic, with one timeout callback for each hop and no checks."""
    size, environment, hops = 1 << dimensions, simpy.Environment(), 0
    sources = np.repeat(np.arange(size), packets)
    dests = (sources + np.random.default_rng(0).integers(1, size, len(sources))) % size
    pairs, timeout = list(zip(sources.tolist(), dests.tolist(), strict=True)), environment.timeout

    def arrive(event):
        nonlocal hops
        here, dest = event.value
        if here != dest:
            hops += 1
            timeout(1, (here ^ 1 << (here ^ dest).bit_length() - 1, dest)).callbacks.append(arrive)

    for pair in pairs:
        timeout(0, pair).callbacks.append(arrive)
    start = perf_counter()
    environment.run()
    return hops / (perf_counter() - start)
