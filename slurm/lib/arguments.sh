# shellcheck shell=bash
# Part of job.sh: resolve the paths among the arguments, and show them in the container.
# shellcheck disable=SC2034  # variables are shared with job.sh

mounts=() device=auto
declare -A bound=() searched=()

# Unlike --bind, --mount can quote , and :
bind_path() {
    local quoted=${1//\"/\"\"} real
    [[ -z ${bound[$1]:-} ]] || return 0
    bound[$1]=1
    # The container may see a link on the way, as in the home folder, and then follows it.
    real=$(realpath -- "$1") && bind_path "$real"
    mounts+=(--mount "type=bind,\"src=$quoted\",\"dst=$quoted\"")
}

# A file may need those beside it: metadata, a CSV of labels, a study's networks.
bind_with_neighbours() {
    case ${1%/*} in
    '' | /etc | /opt | /usr) bind_path "$1" ;; # The folder would hide the image's own.
    *) bind_path "${1%/*}" ;;
    esac
}

bind_input() {
    if [[ -d $1 ]]; then
        bind_path "$1"
        bind_links "$1" "$1" -mindepth 1
    else
        bind_with_neighbours "$1"
        bind_links "$1" "${1%.*}".* -maxdepth 0
    fi
}

# bind_links INPUT ARGUMENT...: bind what the links that find gives lead to. A link holds a name,
# which may pass through other links, so it is that name that the container needs, at each hop.
bind_links() {
    local input=$1 folder target real
    local -A plain=()
    while IFS= read -rd '' folder && IFS= read -rd '' target; do
        [[ $target == /* ]] || target=$folder/$target
        [[ -e $target ]] || continue
        # One call for each folder, since thousands of links may lead there.
        folder=${target%/*}/
        : "${plain[$folder]:=$(realpath -sm -- "$folder")}"
        target=${plain[$folder]%/}/${target##*/}
        if [[ -L $target ]]; then
            [[ $target == "$input"/* ]] || bind_with_neighbours "$target"
            bind_links "$input" "$(realpath -- "$folder")/${target##*/}" -maxdepth 0
        elif [[ ! -d $target ]]; then
            [[ $target == "$input"/* ]] || bind_with_neighbours "$target"
        else
            real=$(realpath -- "$target")
            # Like the reader, this leaves out links to a folder above.
            [[ $input/ != "${real%/}"/* ]] || continue
            [[ $target == "$input"/* ]] || bind_path "$(realpath -s -- "$target")"
            [[ -z ${searched[$real]:-} ]] || continue
            searched[$real]=1
            bind_links "$input" "$real" -mindepth 1
        fi
    done < <(find "${@:2}" -name '.*' -prune -o -type l -printf '%h\0%l\0' 2>/dev/null)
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
        --data=* | --test-data=* | --config=* | --network=* | --from=* | --start-from=* | --device=*)
            set -- "${1%%=*}" "${1#*=}" "${@:2}"
            continue
            ;;
        --data | --test-data | --config | --network | --from | --start-from)
            [[ -n ${2:-} ]] || finish 2 "$1 needs a file"
            path=$(realpath -m -- "$2")
            if [[ $1 == --network && ! -f $path || $1 == --*from && ! -e $path ]]; then
                path=$2 # A network's name, or what the run has its own copy of by now.
            elif [[ $1 == --from && -f $path && -e ${path%/*/*}/run.json ]]; then
                bind_path "${path%/*/*}" # A model in a run is known by the run's journal.
            else
                [[ -e $path ]] || finish 2 "$1 $2: there is no $path on $SLURMD_NODENAME"
                bind_input "$path"
            fi
            arguments+=("$1" "$path")
            shift
            ;;
        --device)
            device=${2:-}
            arguments+=("$1")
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
