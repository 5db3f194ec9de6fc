"""Fat-trees of the k-ary n-tree family."""

import re
from typing import Any

import numpy as np

from mpiemu.errors import InputError
from mpiemu.network.topology import MAX_PROCESSORS, ArrayTopology


class FatTree(ArrayTopology):
    """k^n nodes come first, then n stages of k^(n-1) switches, from the leaves up.

    A node has port 0 only. A switch's ports 0 to k - 1 lead down, and k to 2k - 1 up. A cable between
    stages s and s + 1 joins switches whose indexes, in base k, differ in digit s at most.
    """

    regular = False
    links_fail_one_way = True
    endpoints_forward = False
    connectivity = 1  # a node hangs on one cable

    def __init__(self, k: int, n: int) -> None:
        self.k, self.n = k, n = int(k), int(n)
        self.name = f"fattree:{k},{n}"
        _check_size(self.name, k, n)
        self.per_stage: int = k ** (n - 1)
        self.endpoint_count = k * self.per_stage
        self.switches = n * self.per_stage
        self.size = self.endpoint_count + self.switches
        self.degree = 2 * k
        self.diameter = 2 * n
        self.links = n * self.endpoint_count
        self.fallible_links = 2 * (n - 1) * self.endpoint_count
        self.powers = k ** np.arange(n + 1, dtype=np.int64)

    def _find_barriers(self) -> None:
        """There are none, as a node has one cable. A search would take memory for every processor."""

    def stage(self, address: Any) -> Any:
        """0 for a leaf switch, n - 1 at the top, and -1 for a node."""
        return (address // self.per_stage - self.k + 1) * (address >= self.endpoint_count) - 1

    def index(self, address: Any) -> Any:
        """A switch's place in its stage, or a node's number."""
        return address - (address >= self.endpoint_count) * (address - address % self.per_stage)

    def switch(self, stage: Any, index: Any) -> Any:
        """The address of a switch."""
        return self.endpoint_count + stage * self.per_stage + index

    def has_port(self, address: Any, port: Any) -> Any:
        stage = self.stage(address)
        return (port >= 0) & (port < 1 + (stage >= 0) * (self.k - 1 + self.k * (stage < self.n - 1)))

    def neighbor(self, address: Any, port: Any) -> Any:
        stage, index, goes_up = self.stage(address), self.index(address), port >= self.k
        weight = self._digit_weight(stage, port)
        step = (2 * goes_up - 1) * self.per_stage + (port % self.k - index // weight % self.k) * weight
        there = (
            (stage < 0) * (self.endpoint_count + address // self.k)
            + ((stage == 0) & (port < self.k)) * (index * self.k + port)
            + (stage + goes_up > 0) * (address + step)
        )
        return there * self.has_port(address, port)

    def arrival_port(self, address: Any, port: Any) -> Any:
        stage = self.stage(address)
        digit = self.index(address) // self._digit_weight(stage, port) % self.k
        return digit * ((stage != 0) | (port >= self.k)) + self.k * ((stage > 0) & (port < self.k))

    def _digit_weight(self, stage: Any, port: Any) -> Any:
        """The place value of the digit that a hop rewrites; 1 on a node's cable."""
        return self.powers[(stage - (port < self.k)) * (stage > 0)]

    def distance(self, a: Any, b: Any) -> Any:
        # A node is one hop beyond its leaf. Between switches, a path must pass every level whose digit
        # differs, so it sweeps a range of stages, and all but the part between its ends twice.
        a_is_node, b_is_node = a < self.endpoint_count, b < self.endpoint_count
        a_stage, b_stage = self.stage(a) + a_is_node, self.stage(b) + b_is_node
        a_index = self.index(a) // (1 + (self.k - 1) * a_is_node)
        b_index = self.index(b) // (1 + (self.k - 1) * b_is_node)
        hops = abs(a_stage - b_stage) + a_is_node + b_is_node
        for level in range(self.n - 1):
            weight = self.powers[level]
            above = (level >= a_stage) & (level >= b_stage) & (a_index // weight != b_index // weight)
            below = (level < a_stage) & (level < b_stage) & ((a_index - b_index) % (weight * self.k) != 0)
            hops = hops + 2 * (above | below)
        return hops * (a != b)

    def parse_address(self, text: str) -> int:
        if (match := re.fullmatch("[nN]([0-9]{1,18})", text)) and int(match[1]) < self.endpoint_count:
            return int(match[1])
        if match := re.fullmatch(r"[sS]([0-9]{1,18})\.([0-9]{1,18})", text):
            stage, index = int(match[1]), int(match[2])
            if stage < self.n and index < self.per_stage:
                return int(self.switch(stage, index))
        raise InputError(
            f"{text!r} is no address of {self}. Write a node as n0 to n{self.endpoint_count - 1}, or a"
            f" switch by its stage and index, as s0.0 to {self.format_address(self.size - 1)}."
        )

    def format_address(self, address: int) -> str:
        stage = self.stage(address)
        return f"n{address}" if stage < 0 else f"s{stage}.{self.index(address)}"


def _check_size(name: str, k: int, n: int) -> None:
    if k < 2 or n < 2:
        raise InputError(
            f"{name} is too small for a tree. Give at least 2 ports each way (k) and 2 stages (n),"
            " like fattree:4,3."
        )
    # The first test keeps an absurd power from being computed.
    if n >= MAX_PROCESSORS.bit_length() or (k + n) * k ** (n - 1) > MAX_PROCESSORS:
        raise InputError(f"{name} has more than {MAX_PROCESSORS:,} processors. Use a smaller k or n.")
