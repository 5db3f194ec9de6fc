"""Dimension-order routing on SimGrid, with an actor for each processor. Prints hops per second.

It needs Debian's python3-simgrid, and so the system's Python. Arguments: dimensions, packets.
"""

import os
import random
import sys
from time import perf_counter

from simgrid import Actor, Engine, Mailbox, NetZone

dimensions, packets = map(int, sys.argv[1:])
size, hops, unfinished = 1 << dimensions, 0, packets << dimensions

# Its quickest network model: every message takes the same time, and none contends with another.
engine = Engine(["ecube", "--cfg=network/model:Constant", "--log=root.thresh:critical"])
zone = NetZone.create_empty_zone("cube")
hosts = [zone.create_host(str(address), 1e9).seal() for address in range(size)]
zone.seal()
mailboxes = [Mailbox.by_name(str(address)) for address in range(size)]


def processor(address):
    sends = []

    def route(dest):
        global hops, unfinished
        if dest != address:
            hops += 1
            sends.append(mailboxes[address ^ 1 << (address ^ dest).bit_length() - 1].put_async(dest, 16))
        elif not (unfinished := unfinished - 1):
            print(hops / (perf_counter() - start), flush=True)
            os._exit(0)

    for _ in range(packets):
        route((address + random.randrange(1, size)) % size)
    while True:
        route(mailboxes[address].get())


for address, host in enumerate(hosts):
    mailboxes[address].set_receiver(Actor.create(str(address), host, processor, address))
start = perf_counter()
engine.run()
