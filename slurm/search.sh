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
# CPUs are asked for by node, because --cpus-per-task would multiply with -n.
#SBATCH --job-name=bonsma
#SBATCH --nodes=1
#SBATCH --gres=gpu:2
#SBATCH --mincpus=8
#SBATCH --mem=16000M
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm signals at any moment, so the traps come first.
stop_asked='' job_dir=''
trap 'stop_asked=1' USR1 TERM

say() { printf '%(%F %T)T search.sh: %s\n' -1 "$*" >&2; }

# finish STATUS MESSAGE: end the job for good.
finish() {
    say "$2"
    [[ -z $job_dir ]] || rm -rf -- "$job_dir"
    exit "$1"
}

# Sets script to the submitted file, of which $0 is only a copy in Slurm's spool folder.
find_script() {
    local command attempt
    for attempt in 1 2 3 4 5; do
        command=$(squeue --noheader --jobs="$job" --format=%o) && break
        sleep $((attempt * 2))
    done
    # Some Slurm versions append the arguments, and under --chdir the path stays relative.
    [[ $command == /* ]] || command=$SLURM_SUBMIT_DIR/$command
    for script in "${command%" $*"}" "$command" "$SLURM_SUBMIT_DIR/slurm/search.sh"; do
        script=$(realpath -qe -- "$script") && [[ -f ${script%/*}/lib/launch.sh ]] && return
    done
    finish 2 "cannot find site.sh and lib/ beside $command; submit the script in its checkout"
}

# A recording, an array with a CSV of labels, and a study each need the files beside them.
# That folder may hold the run folder too, so it is not made read-only.
bind_input() {
    if [[ ${arguments[0]}:${1,,} == @(*.sigmf-*|*.npy|compare:*.toml) ]] ||
        [[ -e ${1%.*}.sigmf-meta || -e $1.sigmf-meta || -e ${1%.*}.csv ]]; then
        bind_path "${1%/*}"
    else
        bind_path "$1" ro
    fi
    [[ ! -d $1 ]] || bind_links_in "$1"
}

# The reader follows a folder's links, which may lead to where the container sees nothing.
bind_links_in() {
    local target
    local -A outside=()
    while IFS= read -rd '' target; do
        [[ -d $target ]] || target=${target%/*}
        [[ $target/ == "$1"/* ]] || outside[$target]=1
    done < <(find -L "$1" -xtype l ! -type l -exec realpath -z -- {} + 2>/dev/null)
    for target in "${!outside[@]}"; do bind_path "$target"; done
}

# Sets arguments to what bonsma is run with, every path resolved and bound.
prepare_arguments() {
    local run=. path
    arguments=("$1")
    shift
    if [[ ${1:-} == [^-]* ]]; then
        run=$1
        shift
    elif [[ ${arguments[0]} != doctor ]]; then
        finish 2 "the run folder comes first: sbatch slurm/search.sh RUN --data FILE [options]"
    fi

    local seed=()
    if [[ ${arguments[0]} != doctor && -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
        [[ ${arguments[0]} != compare ]] || finish 2 "a study's seeds are in its file: no --array"
        run+=/seed-$SLURM_ARRAY_TASK_ID
        seed=(--seed "$SLURM_ARRAY_TASK_ID")
    fi
    # Only what exists can be bound.
    if ! { path=$(realpath -m -- "$run") && mkdir -p -- "$path"; }; then
        finish 2 "cannot create the run folder $run"
    fi
    bind_path "$path"
    arguments+=("$path")

    while (($#)); do
        case $1 in
        --data=* | --test-data=* | --config=* | --network=* | --from=*)
            set -- "${1%%=*}" "${1#*=}" "${@:2}"
            continue
            ;;
        --data | --test-data | --config | --network | --from)
            [[ -n ${2:-} ]] || finish 2 "$1 needs a file"
            path=$(realpath -m -- "$2")
            if [[ $1 == --network && ! -f $path ]]; then
                path=$2
            elif [[ $1 == --from && ! -e $path ]]; then
                : # The run may have its own copy by now.
            elif [[ $1 == --from && -e ${path%/*/*}/run.json ]]; then
                bind_path "${path%/*/*}" # A model in a run is known by the run's journal.
            else
                [[ -e $path ]] || finish 2 "$1 $2: there is no $path on $SLURMD_NODENAME"
                bind_input "$path"
            fi
            arguments+=("$1" "$path")
            shift
            ;;
        --seed | --seed=*)
            ((${#seed[@]} == 0)) || finish 2 "leave out --seed: an array task's number is its seed"
            arguments+=("$1")
            ;;
        *) arguments+=("$1") ;;
        esac
        shift
    done
    arguments+=("${seed[@]}")
}

# Sets status and reason from the master's verdict, since srun's own status does not tell.
read_verdict() {
    status='' reason="srun ended with status $step_status and no verdict"
    [[ -z $step_killed ]] || reason=$step_killed
    if [[ -s $job_dir/verdict ]]; then
        status=$(head -n 1 -- "$job_dir/verdict")
        reason=$(tail -n +2 -- "$job_dir/verdict")
    fi
}

doctor() {
    prepare_arguments doctor "$@"
    lay_out_ranks && run_ranks "${arguments[@]}"
    read_verdict
    [[ ${status:-$step_status} != 0 ]] || finish 0 "all checks passed"
    finish "${status:-1}" "a check failed: $reason"
}

# run_until_done COMMAND [ARGUMENT]...
run_until_done() {
    count_start
    if [[ $* == search ]]; then
        set -- search runs/default --data runs/baseline.h5 --preset paper
        [[ -e $4 ]] || generate_baseline "$4"
    fi
    prepare_arguments "$@"
    lay_out_ranks && run_ranks "${arguments[@]}"
    read_verdict
    [[ $status != 0 ]] || finish 0 "done"

    read_job_state
    # Slurm's signals kill trainers too, which the master may take for a lasting fault.
    if [[ $status == 2 || ($status == 1 && $job_state == running) ]]; then
        finish "$status" "giving up: $reason"
    fi
    restart "$reason"
}

generate_baseline() {
    local folder
    say "generating the baseline set in $1"
    if ! { mkdir -p -- "${1%/*}" && folder=$(realpath -- "${1%/*}"); }; then
        finish 2 "cannot create ${1%/*} in $PWD"
    fi
    bind_path "$folder"
    bonsma_command
    supervise "${bonsma[@]}" data generate "$folder/${1##*/}" --set baseline && return
    read_job_state
    restart "generating the baseline set ended with status $step_status"
}

[[ -n ${SLURM_JOB_ID:-} ]] ||
    finish 2 "submit this script: sbatch [flags] slurm/search.sh RUN --data FILE [options]"
# One task of an array has the array's own job id, and to scontrol that means every task.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
submitted=("$@")

find_script "$@"
checkout=$(realpath -- "${script%/*}/..")
# shellcheck source-path=SCRIPTDIR source=site.sh
source "${script%/*}/site.sh"
# shellcheck source-path=SCRIPTDIR source=lib/launch.sh
source "${script%/*}/lib/launch.sh"
# shellcheck source-path=SCRIPTDIR source=lib/restart.sh
source "${script%/*}/lib/restart.sh"

job_dir=$(pwd -P)/.bonsma-job-$job
mkdir -p -- "$job_dir" || finish 2 "cannot write in $PWD; submit from a folder that you own"
check_site
case ${1:-} in
--doctor) doctor "${@:2}" ;;
--compare | --train) run_until_done "${1#--}" "${@:2}" ;;
*) run_until_done search "$@" ;;
esac
