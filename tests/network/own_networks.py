"""Topologies as users write them, in several styles."""

import numpy as np

from mpiemu import Topology


class Listed(Topology):
    """From each processor's list of neighbours."""

    def __init__(self, lists):
        self.lists, self.size, self.degree = lists, len(lists), max(1, *map(len, lists))

    def neighbor(self, address, port):
        return self.lists[address][port] if port < len(self.lists[address]) else None


class Ring(Topology):
    def __init__(self, size):
        self.size, self.degree = size, 2

    def neighbor(self, address, port):
        if port == 0:
            return (address + 1) % self.size
        return (address - 1) % self.size


class Grid(Topology):
    """The built-in mesh or torus of two dimensions, port for port."""

    def __init__(self, rows, columns, wraps=False):
        self.rows, self.columns, self.wraps = rows, columns, wraps
        self.size, self.degree = rows * columns, 4

    def neighbor(self, address, port):
        row, column = divmod(address, self.columns)
        if port < 2:
            row += 1 if port == 0 else -1
        else:
            column += 1 if port == 2 else -1
        if not self.wraps and not (0 <= row < self.rows and 0 <= column < self.columns):
            return -1
        return row % self.rows * self.columns + column % self.columns

    def distance(self, a, b):
        down, across = abs(a // self.columns - b // self.columns), abs(a % self.columns - b % self.columns)
        if self.wraps:
            return min(down, self.rows - down) + min(across, self.columns - across)
        return down + across


class Cube(Topology):
    def __init__(self, n):
        self.size, self.degree = 1 << n, n
        self.bits = np.array([self.size >> port + 1 for port in range(n)])

    def neighbor(self, address, port):
        return address ^ self.bits[port]
