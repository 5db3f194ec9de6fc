#!/bin/bash
# Run an mpiemu command on the hosts of a file, with Open MPI or MPICH and no scheduler:
#
#   launch/hostfile.sh hosts.txt doctor
#   launch/hostfile.sh hosts.txt run ecube hypercube:22 --packets 4
#
# A line of the file is a host and its number of ranks: "node1 16", "node1:16" or "node1 slots=16".
# Every host must let you in by ssh without a password, and see this folder and mpiemu at the same paths.

# 1. Load your cluster's MPI, and Python 3.11 or later.
# module load openmpi python

# 2. Say where mpiemu is: launch/mpiemu in a checkout, or bin/mpiemu in an environment of your own.
mpiemu=${MPIEMU:-$(dirname "$0")/mpiemu}
export MPIEMU_MPI=${MPIEMU_MPI:-system} # The cluster's MPI, with no wheel in its way.

# 3. Add any options of mpiexec, such as the network interface to use.
launcher=${MPIEMU_LAUNCHER:-mpiexec}

set -eu
refuse() {
    echo "$1" >&2
    exit 2
}
[ $# -ge 2 ] || refuse "Usage: $0 HOSTFILE COMMAND [ARGUMENTS]"
[ -r "$1" ] && [ ! -d "$1" ] || refuse "Cannot read the host file $1."

entry='^[[:space:]]*([[:alnum:]_][[:alnum:]_.@-]*)([[:space:]:]+(slots=)?([1-9][0-9]*))?[[:space:]]*$'
hosts="" ranks=0
while IFS= read -r line || [ -n "$line" ]; do
    line=${line%%#*}
    [[ $line =~ [^[:space:]] ]] || continue
    [[ $line =~ $entry ]] || refuse "Cannot read '$line' in $1. Write a host and its ranks, as in: node1 16"
    hosts+=${hosts:+,}${BASH_REMATCH[1]}:${BASH_REMATCH[4]:-1}
    ranks=$((ranks + ${BASH_REMATCH[4]:-1}))
done <"$1"
[ -n "$hosts" ] || refuse "$1 names no host."

if [ "$2" = scale ]; then # 1, 2, 4 and so on, then all
    counts=""
    for ((count = 1; count < ranks; count *= 2)); do counts+=$count,; done
    ranks=$counts$ranks
fi
# A --ranks of your own comes later, and wins.
exec "$mpiemu" "$2" --ranks "$ranks" --launcher "$launcher --host $hosts" "${@:3}"
