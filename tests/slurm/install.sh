#!/bin/bash
# Install what the cluster tests need on Debian 12, as root. Does nothing where all is present.
set -euo pipefail

die() { echo "install.sh: $*" >&2; exit 1; }
((EUID == 0)) || die "needs root"

missing=()
# Open MPI plays the site's own MPI; Slurm's pmix plugin opens libpmix-dev's symlink.
for package in slurmctld slurmd slurm-client munge libpmix-dev libopenmpi3 iproute2 debootstrap; do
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

# The ordinary user who builds the image. A system account has no subuid range, as on most clusters.
id bonsma-test &>/dev/null ||
    useradd --system --create-home --home-dir /var/lib/bonsma-test --shell /usr/sbin/nologin bonsma-test
