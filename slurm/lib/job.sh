# shellcheck shell=bash
# The job that search.sh and bare.sh run. It never returns to them.
# shellcheck source-path=SCRIPTDIR disable=SC2154  # script is set there

say() { printf '%(%F %T)T search.sh: %s\n' -1 "$*" >&2; }

# finish STATUS MESSAGE: end the job for good.
finish() {
    say "$2"
    rm -rf -- "$job_dir"
    exit "$1"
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
    count_start
    prepare_arguments doctor "$@"
    lay_out_ranks && run_ranks "${arguments[@]}"
    read_verdict
    [[ ${status:-$step_status} != 0 ]] || finish 0 "all checks passed"
    [[ -z $stop_asked || $status == [12] ]] ||
        finish 75 "the job ended before the checks did; raise --time if that ran out. $reason"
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

# One task of an array has the array's own job id, and to scontrol that means every task.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
job_dir=$(pwd -P)/.bonsma-job-$job
submitted=("$@")

checkout=$(realpath -- "${script%/*}/..")
# shellcheck source=../site.sh
source "${script%/*}/site.sh"
# shellcheck source=allocation.sh
source "${script%/*}/lib/allocation.sh"
# shellcheck source=arguments.sh
source "${script%/*}/lib/arguments.sh"
# shellcheck source=launch.sh
source "${script%/*}/lib/launch.sh"
# shellcheck source=restart.sh
source "${script%/*}/lib/restart.sh"

mkdir -p -- "$job_dir" || finish 2 "cannot write in $PWD; submit from a folder that you own"
check_site
forget_submitting_job
case ${1:-} in
--doctor) doctor "${@:2}" ;;
--compare | --train) run_until_done "${1#--}" "${@:2}" ;;
*) run_until_done search "$@" ;;
esac
