# shellcheck shell=bash
# Part of job.sh: decide whether the job goes on, and arrange that it does.
# shellcheck disable=SC2154  # variables are shared with job.sh

# Starts are counted before they run, so that one that takes its node down counts too.
count_start() {
    idle_starts=$(cat -- "$job_dir/idle-starts" 2>/dev/null)
    give_up_if_idle "the job was ended from outside"
    echo $((++idle_starts)) >"$job_dir/idle-starts" ||
        finish 1 "cannot write in $job_dir; is the disk or your quota full?"
    rm -f -- "$job_dir"/{stop,heartbeat,progress,verdict}
}

give_up_if_idle() {
    [[ ! -e $job_dir/progress ]] || idle_starts=0
    ((idle_starts < BONSMA_MAX_IDLE_RESTARTS)) ||
        finish 1 "giving up after $idle_starts starts in a row without progress; the last: $1"
}

# Sets job_state to running, preempted (in its grace time), requeued, ended or cancelled.
# TERM comes for all of them, and Slurm shows the last three alike as COMPLETING.
read_job_state() {
    # Slurm may send TERM to our children too, and one that died would give a wrong answer.
    trap '' TERM
    read_record
    if (($(field Restarts) > ${SLURM_RESTART_COUNT:-0})); then
        job_state=requeued
    elif [[ $(field JobState) == RUNNING ]]; then
        job_state=running
        [[ -z $(field PreemptTime) ]] || job_state=preempted
    elif [[ $(field Reason) == TimeLimit || $(field PreemptTime) == "$(field EndTime)" ]]; then
        # Slurm renews PreemptTime when it ends the job, but not when a user does in the grace time.
        job_state=ended
    else
        job_state=cancelled
    fi
}

# restart REASON: work is left. Call read_job_state first.
restart() {
    case $job_state in
    cancelled) finish 75 "cancelled; submit the same command to resume" ;;
    requeued) say "requeued by Slurm" && exit 75 ;;
    esac
    give_up_if_idle "$1"
    say "work is left: $1"

    if [[ $(field Requeue) == 1 ]]; then
        # Plain `requeue` would revive a job that was cancelled a moment ago.
        local only=(Incomplete)
        [[ $job_state != ended ]] || only=()
        say "requeueing job $job"
        scontrol requeue "${only[@]}" "$job"
        # It also succeeds when it leaves the job alone.
        read_job_state
        [[ $job_state != requeued ]] || exit 75
        [[ $job_state != cancelled ]] || restart "$1"
    fi

    local successor
    successor=$(submit_successor) ||
        finish 1 "could neither requeue nor submit a successor; submit the same command to resume"
    successor=${successor%%;*}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
    read_job_state
    if [[ $job_state == cancelled ]]; then
        scancel "$successor"
        restart "$1"
    fi
    mv -T -- "$job_dir" "${job_dir%-*}-$successor"
    say "this job cannot be requeued; job $successor goes on from here"
    exit 75
}

# Slurm does not keep sbatch's command line, so the flags are read back from the job.
# Prints the new job's id. Call it in a subshell: it clears the environment.
submit_successor() {
    local flags=(--parsable --no-requeue "--dependency=afterany:$job" "--chdir=$PWD") pair value name
    for pair in account:Account partition:Partition qos:QOS reservation:Reservation \
        time:TimeLimit mincpus:MinCPUsNode constraint:Features nodelist:ReqNodeList \
        exclude:ExcNodeList tmp:MinTmpDiskNode licenses:Licenses nice:Nice job-name:JobName \
        comment:Comment output:StdOut error:StdErr mail-user:MailUser mail-type:MailType; do
        value=$(field "${pair#*:}")
        [[ -z $value ]] || flags+=("--${pair%:*}=$value")
    done
    # With both --nodes=1 and --ntasks=1, Slurm ignores --mincpus.
    [[ ${SLURM_NTASKS:-} != 1 || -n ${SLURM_GPUS_PER_TASK:-} ]] || unset SLURM_NTASKS
    for pair in nodes:JOB_NUM_NODES ntasks:NTASKS ntasks-per-node:NTASKS_PER_NODE \
        cpus-per-task:CPUS_PER_TASK cpus-per-gpu:CPUS_PER_GPU gpus:GPUS \
        gpus-per-task:GPUS_PER_TASK array:ARRAY_TASK_ID; do
        name=SLURM_${pair#*:}
        [[ -z ${!name:-} ]] || flags+=("--${pair%:*}=${!name}")
    done
    # Shown as gres:gpu:2, gres/gpu:2 or gres/gpu=2, depending on the version.
    value=$(field TresPerNode | sed -E 's#gres[:/]##g; s/=/:/g')
    if header_asks_for_gpus; then
        flags+=("--gres=${value:-none}")
    elif [[ -n ${SLURM_GPUS_PER_NODE:-} ]]; then
        flags+=("--gpus-per-node=$SLURM_GPUS_PER_NODE")
    elif [[ -n $value ]]; then
        flags+=("--gres=$value")
    fi
    # Up to Slurm 25.11, OverSubscribe tells. From 26.05 it is NO for an ordinary job too.
    value=$(field Exclusive)
    [[ -n $value ]] || value=$(field OverSubscribe | sed 's/^NO$/NODE/')
    case $value in
    NODE) flags+=(--exclusive) ;;
    USER | MCS | TOPO) flags+=("--exclusive=${value,,}") ;;
    esac

    local memory=()
    for pair in mem:NODE mem-per-cpu:CPU mem-per-gpu:GPU; do
        name=SLURM_MEM_PER_${pair#*:}
        [[ -z ${!name:-} ]] || memory=("--${pair%:*}=${!name}")
    done

    # What describes this job would be taken to describe the next.
    for name in "${!SLURM_@}" "${!SLURMD_@}" CUDA_VISIBLE_DEVICES; do
        [[ $name == SLURM_CONF* ]] || unset "$name"
    done
    # The memory may be the default of a site that forbids asking for any.
    sbatch "${flags[@]}" "${memory[@]}" "$script" "${submitted[@]}" ||
        { ((${#memory[@]})) && sbatch "${flags[@]}" "$script" "${submitted[@]}"; }
}
