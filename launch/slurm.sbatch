#!/bin/bash
# Run an mpiemu command on all tasks of a Slurm job. From the checkout:
#
#   sbatch --nodes=4 --ntasks=128 launch/slurm.sbatch run ecube hypercube:22 --packets 4
#   sbatch --nodes=4 --ntasks=128 launch/slurm.sbatch scale ecube hypercube:20 --packets 4 --out scaling
#   sbatch --array=1-8 --ntasks=16 launch/slurm.sbatch sweep hypercube-load --out results
#
# Tasks and memory have no default here, as it would clash with --ntasks-per-node or --mem.
#SBATCH --job-name=mpiemu
#SBATCH --time=01:00:00

# 1. Load your cluster's MPI, and Python 3.11 or later.
# module load openmpi python

# 2. Say where mpiemu is: launch/mpiemu in a checkout, or bin/mpiemu in an environment of your own.
mpiemu=${MPIEMU:-launch/mpiemu}
export MPIEMU_MPI=${MPIEMU_MPI:-system} # The cluster's MPI, with no wheel in its way.

set -eu
if [ -z "${SLURM_JOB_ID:-}" ] || [ $# = 0 ]; then
    echo "Usage: sbatch [OPTIONS] launch/slurm.sbatch COMMAND [ARGUMENTS]" >&2
    exit 2
fi
if ! command -v "$mpiemu" >/dev/null; then
    echo "There is no $mpiemu. Submit from the checkout, or set MPIEMU to the program's path." >&2
    exit 2
fi

# Each job of an array takes one part of a sweep.
if [ "$1" = sweep ] && [ -n "${SLURM_ARRAY_TASK_ID:-}" ]; then
    set -- "$1" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "${@:2}"
fi
# --ranks calls srun with the --mpi that suits the library. A --ranks of your own comes later, and wins.
if [ "$1" != scale ]; then
    tasks=$(($(tr ',x' '+*' <<<"${SLURM_TASKS_PER_NODE//[()]/}"))) # 4(x3),2 becomes 4*3+2
    set -- "$1" --ranks "${SLURM_NTASKS:-$tasks}" "${@:2}"
fi
exec "$mpiemu" "$@"
