"""A hypercube and a torus as a user would write them, and a router for any hypercube."""

from mpiemu import Routing, Topology


class Cube(Topology):
    def __init__(self, n):
        self.size, self.degree = 1 << n, n

    def neighbor(self, address, port):
        return address ^ self.size >> port + 1

    def distance(self, a, b):
        return (a ^ b).bit_count()


class FirstBit(Routing):
    def on_message(self, node, message):
        if message.dest == node.address:
            return node.deliver(message)
        node.send(node.shape.degree - (node.address ^ message.dest).bit_length(), message)


class Torus(Topology):
    def __init__(self, side):
        self.side, self.size, self.degree = side, side * side, 4

    def neighbor(self, address, port):
        row, column = divmod(address, self.side)
        step = 1 if port % 2 == 0 else -1
        if port < 2:
            return (row + step) % self.side * self.side + column
        return row * self.side + (column + step) % self.side

    def distance(self, a, b):
        down, across = abs(a // self.side - b // self.side), abs(a % self.side - b % self.side)
        return min(down, self.side - down) + min(across, self.side - across)
