# shellcheck shell=bash
# Part of job.sh: find out what the job holds, and lay out the ranks on it.
# shellcheck disable=SC2034,SC2154  # variables are shared with job.sh

gpus=0 gpu_choice=()

read_record() {
    local attempt
    for attempt in {1..10}; do
        record=$(scontrol show job "$job") && return
        sleep "$attempt"
    done
    finish 1 "Slurm does not answer; submit again to resume"
}

# field NAME: its value in the job's record, or nothing if it is not set.
field() {
    local value='[^[:space:]]*'
    # These may hold spaces, and end their line.
    [[ $1 != @(JobName|Comment|StdOut|StdErr) ]] || value=$'[^\n]*[^[:space:]]'
    [[ $record =~ [[:space:]]$1=($value) && ${BASH_REMATCH[1]} != @("(null)"|None|N/A) ]] &&
        printf '%s' "${BASH_REMATCH[1]}"
}

header_asks_for_gpus() { grep -q '^#SBATCH *--gres' -- "$0"; }

# A job that is submitted from within another inherits its variables, and Slurm replaces only
# some. srun and a successor would take the rest for requests, so each must be in the record.
forget_submitting_job() {
    local pair name
    read_record
    for pair in NTASKS:NumTasks CPUS_PER_TASK:CPUs/Task NTASKS_PER_NODE:NtasksPerN:B:S:C; do
        name=SLURM_${pair%%:*}
        [[ $(field "${pair#*:}"): == "${!name:-}":* ]] || unset "$name"
    done
    for pair in GPUS:TresPerJob GPUS_PER_NODE:TresPerNode CPUS_PER_GPU:CpusPerTres \
        MEM_PER_GPU:MemPerTres; do
        [[ $(field "${pair#*:}") == *gpu* ]] || unset "SLURM_${pair%:*}"
    done
    # Slurm 24.11 does not set this one at all.
    SLURM_GPUS_PER_TASK=$(field TresPerTask | sed -nE 's/=/:/g; s/.*gpu:([^,]*).*/\1/p')
    [[ -n $(field MinMemoryCPU) ]] || unset SLURM_MEM_PER_CPU
    [[ $(field MinMemoryNode) == [1-9]* || ${SLURM_MEM_PER_NODE:-} == 0 ]] || unset SLURM_MEM_PER_NODE
    unset SLURM_STEP_GPUS "${!SLURM_CPU_BIND@}" "${!SLURM_MEM_BIND@}"
}

# Sets hosts to each rank's node, gpus to their number, and gpu_choice to what tells the ranks of
# their GPUs where Slurm does not. Nodes may differ, so each is asked what it has.
lay_out_ranks() {
    local answers=$job_dir/nodes node cpus seen devices count layout='' place=0 most=0
    # shellcheck disable=SC2016  # expanded on each node
    supervise whole_node_srun --mpi=none --nodes="$SLURM_JOB_NUM_NODES" \
        --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 sh -c 'mkdir -p -- "$0" &&
        seen=$(nvidia-smi --list-gpus 2>/dev/null | grep -c ^GPU || true) &&
        echo "node $SLURM_NODEID $SLURMD_NODENAME $SLURM_CPUS_ON_NODE $seen $SLURM_STEP_GPUS"' \
        "$local_dir" >"$answers" || return

    local -a tasks=() ids
    # A lone task is no room for a worker, and is how -c is usually asked for.
    if ((${SLURM_NTASKS:-${SLURM_NTASKS_PER_NODE:-1}} > 1)); then
        for count in ${SLURM_TASKS_PER_NODE//,/ }; do # such as 3(x2),1
            [[ $count =~ ^([0-9]+)(\(x([0-9]+)\))?$ ]]
            for _ in $(seq "${BASH_REMATCH[3]:-1}"); do tasks+=("${BASH_REMATCH[1]}"); done
        done
    fi

    hosts=()
    while read -r _ place node cpus seen devices; do
        IFS=, read -ra ids <<<"$devices"
        count=${#ids[@]}
        if ((count == 0)); then
            count_unallotted_gpus "$node" "$cpus" "$seen"
            ((count < most)) || most=$count
        fi
        gpus=$((gpus + count))
        if ((count)); then
            count=$((count + (place == 0)))
        else
            count=${tasks[place]:-$((cpus + (place == 0)))}
        fi
        for _ in $(seq "$count"); do hosts+=("$node"); done
        layout+=", $count on $node"
    done < <(grep '^node ' -- "$answers" | sort -k2,2n)
    ((gpus && !most)) || gpu_choice=("CUDA_VISIBLE_DEVICES=$(seq -s, 0 $((most - 1)))")
    say "${#hosts[@]} ranks for $gpus GPUs: ${layout#, }"
    if [[ ${SLURM_GPUS_PER_NODE:-} && ${SLURM_GPUS_PER_NODE##*:} != "$SLURM_GPUS_ON_NODE" ]]; then
        say "--gpus-per-node lost to the script's default --gres; submit bare.sh next time"
    fi
}

# count_unallotted_gpus NODE CPUS SEEN: sets count to the GPUs that the job may use on a node where
# Slurm gave it none. Some sites hand out whole nodes, and never tell Slurm of their GPUs.
count_unallotted_gpus() {
    local record remedy
    count=0
    [[ $device != cpu ]] || return 0
    record=" $(scontrol show node "$1")" || finish 1 "Slurm does not answer; submit again to resume"
    if [[ $(field Gres) == *gpu* ]]; then
        remedy="Ask for some with --gpus or --gres"
    elif (($3 == 0)); then
        return 0
    elif (($2 >= $(field CPUEfctv || field CPUTot))); then
        count=$3
        return 0
    else
        remedy="Slurm does not share them out here, so ask for whole nodes with --exclusive"
    fi
    # To have none in spite of the header, the user must have given --gres=none.
    header_asks_for_gpus ||
        finish 2 "$1 has GPUs, but this job has none. $remedy, or pass --device cpu."
}
