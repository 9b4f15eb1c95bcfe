# shellcheck shell=bash
# What differs between clusters. search.sh reads this at every start, and a value that is already
# in the environment wins. Account, partition, GPUs and time are ordinary sbatch flags.

# module load apptainer

: "${BONSMA_IMAGE:=${checkout:?}/bonsma.sif}"

# More folders that the container must see, as for `apptainer exec --bind`.
: "${BONSMA_BINDS:=}"

# A virtual environment's python, to run without a container or with the site's own MPI.
: "${BONSMA_PYTHON:=}"

# srun's --mpi: pmi2 for the image and other MPICH builds, pmix for Open MPI.
: "${BONSMA_MPI:=pmi2}"

# A disk local to each node, where the frames are staged.
: "${BONSMA_TMPDIR:=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}}"

# Kill a search that has shown no sign of life for this long.
: "${BONSMA_SILENCE_SECONDS:=600}"

# Give up after this many starts in a row without progress.
: "${BONSMA_MAX_IDLE_RESTARTS:=3}"

# If ranks on different nodes cannot reach each other, name the network that joins them.
# export FI_PROVIDER=tcp FI_TCP_IFACE=${FI_TCP_IFACE:-ib0}
