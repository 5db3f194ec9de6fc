"""A run over real TCP, between two network namespaces that stand in for hosts."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import kills
import pytest

import mpiemu
from mpiemu.mpi.launcher import find_launcher
from mpiemu.mpi.variables import OPEN_MPI_LAUNCHER

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "launch" / "hostfile.sh"
ADDRESSES = ("10.77.0.1", "10.77.0.2")  # They exist only inside the namespaces.
PREFIX = f"mpiemu-{os.getpid()}-"

# In place of ssh. With a name and shared memory of its own, MPI cannot tell a namespace from a host.
REMOTE_SHELL = f"""#!/bin/sh
until [ "${{1#10.}}" != "$1" ]; do shift; done
host={PREFIX}${{1##*.}}
shift
exec ip netns exec $host unshare --uts --ipc --mount \\
    sh -c "hostname $host && mount -t tmpfs shm /dev/shm && {{ $*
}}"
"""


def ip(words):
    return subprocess.run(["ip", *words.split()], capture_output=True, text=True, check=True).stdout


def bytes_received():
    (link,) = json.loads(ip(f"-n {PREFIX}2 -json -stats link show wire"))
    return link["stats64"]["rx"]["bytes"]


@pytest.fixture
def remote_shell(tmp_path):
    if not shutil.which("ip"):
        pytest.skip("no run across two hosts: network namespaces need the ip command")
    shell, made = tmp_path / "remote-shell", []
    shell.write_text(REMOTE_SHELL)
    shell.chmod(0o755)
    try:
        try:
            for host in (f"{PREFIX}1", f"{PREFIX}2"):
                ip(f"netns add {host}")
                made.append(host)
            ip(f"link add wire netns {made[0]} type veth peer name wire netns {made[1]}")
            subprocess.run([shell, ADDRESSES[0], "true"], capture_output=True, text=True, check=True)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"no run across two hosts: cannot make network namespaces ({error.stderr.strip()})")
        for host, address in zip(made, ADDRESSES, strict=True):
            ip(f"-n {host} address add {address}/24 dev wire")
            ip(f"-n {host} link set lo up")
            ip(f"-n {host} link set wire up")
        while not all("state UP" in ip(f"-n {host} link show wire") for host in made):
            time.sleep(0.1)
        yield shell
    finally:
        for host in made:
            ip(f"netns delete {host}")


def launcher_line(remote_shell):
    launcher = find_launcher()
    if launcher.name == OPEN_MPI_LAUNCHER:
        options = f"--prtemca plm_ssh_agent {remote_shell} --mca pml ob1 --mca btl self,sm,tcp"
        return f"{launcher.path} {options} --mca btl_tcp_if_include wire"
    return f"{launcher.path} -launcher rsh -launcher-exec {remote_shell} -iface wire"


def test_two_hosts_give_the_digest_of_one_process(remote_shell, tmp_path):
    (tmp_path / "hosts").write_text(f"{ADDRESSES[0]} slots=2  # the driver's\n\n{ADDRESSES[1]}:2")
    case = ["f-routing", "hypercube:9", "--node-faults", "8", "--packets", "8", "--backend", "python"]
    command = [str(SCRIPT), "hosts", "scale", *case, "--ranks", "4", "--repeats", "1", "--json"]
    variables = {
        "MPIEMU": str(Path(sys.executable).with_name("mpiemu")),
        "MPIEMU_LAUNCHER": launcher_line(remote_shell),
    }

    finished = subprocess.run(
        [remote_shell, ADDRESSES[0], "exec", shlex.join(command)],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert finished.returncode == 0, finished.stderr
    (row,) = json.loads(finished.stdout)["rows"]
    alone = mpiemu.run("f-routing", "hypercube:9", node_faults=8, packets=8, backend="python")
    assert (row["ranks"], row["hosts"], row["digests"]) == (4, 2, [alone.digest])
    # About a quarter of the packets go from the first host's half of the cube to the second's.
    assert bytes_received() > alone.sent / 4 * 32


def test_a_live_run_outlives_kills_on_both_hosts(remote_shell, tmp_path):
    if find_launcher().name != OPEN_MPI_LAUNCHER:
        pytest.skip("needs Open MPI's ULFM")
    launcher = f"{launcher_line(remote_shell)} --host {ADDRESSES[0]}:8,{ADDRESSES[1]}:8"
    start = tmp_path / "mpiemu-on-first-host"
    start.write_text(
        f'#!/bin/bash\nexec {remote_shell} {ADDRESSES[0]} exec {kills.MPIEMU} "$(printf "%q " "$@")"'
    )
    start.chmod(0o755)
    arguments = [kills.GOSSIP, "hypercube:4", "--states", "--set", "rounds=30", "--launcher", launcher]

    result = kills.killed_run(arguments, [(0, 0.1), (11, 0.1)], tmp_path, start=[start])

    kills.assert_replay_agrees(result)
    assert len({each["host"] for each in json.loads((tmp_path / "pids.json").read_text()).values()}) == 2
    assert result["live"]["forgotten"] == ["0000", "1011"]
