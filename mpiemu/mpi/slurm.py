"""Where in a Slurm job this process is. A step's variables reach much that is not one of its tasks."""

import os
import re
from pathlib import Path


def in_allocation() -> bool:
    return "SLURM_JOB_ID" in os.environ


def in_step() -> bool:
    """Whether a step's variables are here: in its tasks, and in whatever those start or submit."""
    return "SLURM_STEP_NUM_TASKS" in os.environ


def is_task_of_step() -> bool:
    """Whether the step's other tasks run this program too."""
    task = os.environ.get("SLURM_TASK_PID", "")
    return not task.isdecimal() or not (_was_typed_into(int(task)) or _is_batch_script(int(task)))


def per_node(variable: str) -> list[int]:
    """Slurm writes 4, 4, 4, 2 as 4(x3),2."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get(variable, ""))
    return [int(count) for count, times in runs for _ in range(int(times or 1))]


def _was_typed_into(task: int) -> bool:
    """Whether the task is the shell of `srun --pty`. SLURM_PTY_PORT alone also reaches its inner steps.

    Only the task with the terminal leads a session, and a shell gives each command a process group.
    """
    try:
        return "SLURM_PTY_PORT" in os.environ and os.getsid(task) == task != os.getpgrp()
    except OSError:
        return False


def _is_batch_script(task: int) -> bool:
    """A job that is submitted from a step inherits that step's variables."""
    is_alone_on_first_node = os.environ.get("SLURM_GTIDS") == os.environ.get("SLURM_NODEID") == "0"
    if is_alone_on_first_node and per_node("SLURM_STEP_TASKS_PER_NODE")[:1] > [1]:
        return True
    try:  # The variables fit together, but the task's parent goes by a name like "slurmstepd: [7.batch]".
        parent = Path(f"/proc/{task}/stat").read_bytes().rpartition(b")")[2].split()[1]
        return b".batch]" in Path(f"/proc/{int(parent)}/cmdline").read_bytes()
    except OSError:
        return False
