#!/bin/bash
# Run a search as a Slurm job that restarts itself until it is done. See docs/cluster.md.
#
#   sbatch [flags] slurm/search.sh RUN --data FILE [options of bonsma search]
#   sbatch [flags] slurm/search.sh                  the paper's search, in ./runs/default
#   sbatch [flags] slurm/search.sh --compare STUDY --data FILE --config STUDY.toml [options]
#   sbatch [flags] slurm/search.sh --train RUN --data FILE --network NAME [options]
#   sbatch [flags] slurm/search.sh --doctor [RUN] [--device cpu]
#
# Flags override the defaults below; other site settings are in site.sh.
# bare.sh is the same job without --gres and --mem, for the flags and sites that exclude those.
# CPUs are asked for by node, because --cpus-per-task would multiply with -n.
# --gres counts GPUs on each node, so --gpus=4 alone means two nodes. For any number on any nodes,
# give --gres=none with it.
#SBATCH --job-name=bonsma
#SBATCH --gres=gpu:2
#SBATCH --mincpus=8
#SBATCH --mem=16000M
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm signals at any moment, so the traps come first.
# shellcheck disable=SC2034  # for lib/
stop_asked=''
trap 'stop_asked=1' USR1 TERM

# Slurm runs a copy of this file, so the rest must be looked for beside the one submitted.
if [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "submit this script: sbatch [flags] $0 RUN --data FILE [options]" >&2
    exit 2
fi
for attempt in 1 2 3 4 5; do
    command=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%o) && break
    sleep $((attempt * 2))
done
# An array has a line for each task. Some Slurm versions append the arguments, and under --chdir
# the path stays relative.
command=${command%%$'\n'*}
[[ $command == /* ]] || command=$SLURM_SUBMIT_DIR/$command
for script in "${command%" $*"}" "$command" "$SLURM_SUBMIT_DIR/slurm/search.sh"; do
    if script=$(realpath -qe -- "$script") && [[ -f ${script%/*}/lib/job.sh ]]; then
        # shellcheck source-path=SCRIPTDIR source=lib/job.sh
        source "${script%/*}/lib/job.sh"
    fi
done
echo "cannot find site.sh and lib/ beside $command; submit the script in its checkout" >&2
exit 2
