# shellcheck shell=bash
# Part of job.sh: start the ranks and watch over them.
# shellcheck disable=SC2034,SC2154  # variables are shared with job.sh

# The master stops within about 15 s, and the warning of the time limit comes 60 s ahead.
STOP_SECONDS=40

check_site() {
    local name
    for name in BONSMA_SILENCE_SECONDS BONSMA_MAX_IDLE_RESTARTS; do
        [[ ${!name} =~ ^[1-9][0-9]*$ ]] ||
            finish 2 "$name must be a whole number from 1 up, not '${!name}'"
    done
    if [[ -n $BONSMA_PYTHON ]]; then
        command -v -- "$BONSMA_PYTHON" >/dev/null ||
            finish 2 "cannot run BONSMA_PYTHON=$BONSMA_PYTHON on $SLURMD_NODENAME"
    else
        [[ -e $BONSMA_IMAGE ]] ||
            finish 2 "no image at $BONSMA_IMAGE; run containers/build.sh, or set BONSMA_IMAGE"
        command -v apptainer >/dev/null ||
            finish 2 "no apptainer on $SLURMD_NODENAME; load its module in slurm/site.sh"
    fi

    # A TMPDIR inherited from the login node often does not exist here.
    local_dir=$(realpath -m -- "$BONSMA_TMPDIR")
    if ! mkdir -p -- "$local_dir" 2>/dev/null || [[ ! -w $local_dir ]]; then
        say "cannot write in $local_dir; using /tmp instead"
        local_dir=/tmp
    fi
    bind_path "$local_dir"
    bind_path "$job_dir"
}

# bonsma_command [NAME=VALUE]...: sets bonsma to the command, with these in its environment.
bonsma_command() {
    bonsma=()
    if [[ -z $BONSMA_PYTHON ]]; then
        # No --cleanenv or --containall: MPI finds its peers through the environment.
        bonsma=(apptainer exec "${mounts[@]}")
        ((gpus == 0)) || bonsma+=(--nv)
        [[ -z $BONSMA_BINDS ]] || bonsma+=(--bind "$BONSMA_BINDS")
        bonsma+=("$BONSMA_IMAGE")
        # The host's modules may name a fast network, which the image's MPI lacks and aborts on.
        [[ ${FI_PROVIDER:-} == @(*tcp*|*sockets*|^*) ]] || bonsma+=(env -u FI_PROVIDER)
    fi
    bonsma+=(env -u SLURM_TMPDIR "TMPDIR=$local_dir" "$@")
    bonsma+=("${BONSMA_PYTHON:-python}" -I -m bonsma_hpc)
}

# supervise COMMAND...: run it, pass on a request to stop, and kill it if it hangs.
# Sets step_status, and step_killed to the reason for a kill.
supervise() {
    local pid beat last_beat='' silent=0 ending=0
    step_killed=''
    "$@" &
    pid=$!
    # Counting turns instead of reading the clock keeps a suspended job from looking silent.
    while kill -0 "$pid" 2>/dev/null; do
        if [[ -n $stop_asked && ! -e $job_dir/stop ]]; then
            say "asking the search to stop"
            touch -- "$job_dir/stop"
        fi
        beat=$(cat -- "$job_dir/heartbeat" 2>/dev/null)
        [[ $beat == "$last_beat" ]] || silent=0 last_beat=$beat
        if ((silent++ >= BONSMA_SILENCE_SECONDS)); then
            step_killed="the step was silent for $BONSMA_SILENCE_SECONDS s"
        elif [[ -n $stop_asked || -e $job_dir/verdict ]] && ((ending++ >= STOP_SECONDS)); then
            step_killed="the step took over $STOP_SECONDS s to stop"
            # A short job meets its time limit before the limit on silence.
            ((silent < ending + 10)) || step_killed="the step was silent for $silent s"
        fi
        if [[ -n $step_killed ]]; then
            say "$step_killed; killing it"
            kill_step "$pid"
            break
        fi
        sleep 1
    done
    wait "$pid"
    step_status=$?
    return "$step_status"
}

# On TERM, srun has every rank killed, even a stopped one.
kill_step() {
    local _
    kill -TERM "$1"
    for _ in {1..10}; do
        sleep 1
        kill -0 "$1" 2>/dev/null || return
    done
    kill -KILL "$1"
}

# Become srun, for a step in which every task sees all that the job has on its node.
# What sbatch was told about single tasks would otherwise be applied to ours.
whole_node_srun() {
    # A step inherits the job's GPUs per task unless it asks for GPUs in another way.
    if [[ -n ${SLURM_GPUS_PER_TASK:-} ]]; then
        export SLURM_GPUS=${SLURM_GPUS:-$((${SLURM_GPUS_PER_TASK##*:} * ${SLURM_NTASKS:-1}))}
    fi
    unset SLURM_NTASKS SLURM_NPROCS SLURM_DISTRIBUTION SLURM_EXACT SLURM_GPU_BIND SLURM_TRES_BIND \
        SRUN_CPUS_PER_TASK "${!SLURM_CPUS_PER_@}" "${!SLURM_GPUS_PER_@}" "${!SLURM_NTASKS_PER_@}" \
        SLURM_TRES_PER_TASK "${!SLURM_MEM_PER_@}"
    exec srun --export=ALL --overcommit --cpu-bind=none --kill-on-bad-exit "$@"
}

# run_ranks ARGUMENT...: run bonsma on every rank.
run_ranks() {
    local name told=("BONSMA_JOB_DIR=$job_dir" "BONSMA_RANKS=${#hosts[@]}" "${gpu_choice[@]}")
    # srun must not see these, but the workers need them to decide how many trainers fit.
    for name in "${!SLURM_MEM_PER_@}"; do told+=("$name=${!name}"); done
    bonsma_command "${told[@]}"
    supervise whole_node_srun --mpi="$BONSMA_MPI" --ntasks="${#hosts[@]}" --distribution=arbitrary \
        --nodelist="$(IFS=, && echo "${hosts[*]}")" "${bonsma[@]}" "$@"
}
