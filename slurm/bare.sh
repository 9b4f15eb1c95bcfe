#!/bin/bash
# search.sh's job, with the same arguments, but asking for no GPUs and no memory. No flag can take
# a line out of a header, so this is for the flags and sites that exclude --gres or --mem:
#
#   sbatch --gpus=1 --mem-per-cpu=2G slurm/bare.sh RUN --data FILE [options of bonsma search]
#
#SBATCH --job-name=bonsma
#SBATCH --nodes=1
#SBATCH --mincpus=8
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
for script in "${command%" $*"}" "$command" "$SLURM_SUBMIT_DIR/slurm/bare.sh"; do
    if script=$(realpath -qe -- "$script") && [[ -f ${script%/*}/lib/job.sh ]]; then
        # shellcheck source-path=SCRIPTDIR source=lib/job.sh
        source "${script%/*}/lib/job.sh"
    fi
done
echo "cannot find site.sh and lib/ beside $command; submit the script in its checkout" >&2
exit 2
