#!/bin/bash
# Install what the GNU Radio tests need on Debian 12, as root. Does nothing where all is present.
set -euo pipefail

((EUID == 0)) || { echo "install.sh: needs root" >&2; exit 1; }

missing=()
for package in gnuradio python3-pip; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
if ((${#missing[@]})); then
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
fi

# Without its dependencies, since GNU Radio is built against Debian's NumPy.
[[ -d /opt/bonsma-gnuradio/onnxruntime ]] ||
    /usr/bin/python3 -m pip install --quiet --no-deps --target /opt/bonsma-gnuradio onnxruntime
