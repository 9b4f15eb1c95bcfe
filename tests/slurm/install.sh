#!/bin/bash
# Install what the cluster tests need on Debian 12, as root. Does nothing where all is present.
# With TESTBED_DEBIAN=trixie, also fetches that release's Slurm: see slurm-testbed.
set -euo pipefail

die() { echo "install.sh: $*" >&2; exit 1; }
((EUID == 0)) || die "needs root"

missing=()
# Open MPI plays the site's own MPI; Slurm's pmix plugin opens libpmix-dev's symlink.
for package in slurmctld slurmd slurm-client munge libpmix-dev libopenmpi3 iproute2 procps \
    debootstrap ${TESTBED_DEBIAN:+patchelf}; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
if ((${#missing[@]})); then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
fi

# Debian 12 has no Apptainer package.
if ! command -v apptainer >/dev/null && [[ ! -x /opt/apptainer/bin/apptainer ]]; then
    command -v micromamba >/dev/null || die "needs either apptainer or micromamba on PATH"
    micromamba create --yes --quiet --prefix /opt/apptainer \
        --override-channels --channel conda-forge apptainer=1.4.5
fi

root=/var/tmp/bonsma-test-cache/${TESTBED_DEBIAN:-}
if [[ -n ${TESTBED_DEBIAN:-} && ! -e $root/ready ]]; then
    # shellcheck disable=SC2016  # apt's own syntax
    mirror=$(apt-get indextargets --no-release-info --format='$(REPO_URI)' 'Release: bookworm')
    rm -rf --one-file-system -- "$root"
    mkdir -p "$root"
    debootstrap --variant=minbase --include=slurmctld,slurmd,slurm-client,munge \
        "$TESTBED_DEBIAN" "$root" "${mirror%%$'\n'*}"
    # Jobs need this machine's files, so Slurm runs outside a chroot, but with its own libraries.
    for daemon in "$root"/usr/sbin/slurm*-wlm; do mv -T "$daemon" "${daemon%-wlm}"; done
    libraries=$root/usr/lib/x86_64-linux-gnu
    for program in "$root"/usr/sbin/slurm{ctld,d,stepd} \
        "$root"/usr/bin/s{alloc,batch,cancel,control,info,queue,run}; do
        patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" \
            --force-rpath --set-rpath "$libraries/slurm-wlm:$libraries" "$program"
    done
    touch "$root/ready"
fi
if [[ -n ${TESTBED_DEBIAN:-} ]]; then
    # Slurm's pmix plugin opens PMIx by an absolute path, and hangs with this machine's older one.
    # The slashes keep the string's length.
    # shellcheck disable=SC2016  # for the dynamic linker
    sed -i 's#/usr/lib/x86_64-linux-gnu/pmix2/lib#$ORIGIN/../pmix2/lib///////////////#' \
        "$root"/usr/lib/x86_64-linux-gnu/slurm-wlm/mpi_pmix_v*.so
fi

# The ordinary user who builds the image. A system account has no subuid range, as on most clusters.
id bonsma-test &>/dev/null ||
    useradd --system --create-home --home-dir /var/lib/bonsma-test --shell /usr/sbin/nologin bonsma-test
