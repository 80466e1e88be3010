#!/bin/sh
# Installs Nightround:  sudo sh install.sh --device NUMBER --key FINGERPRINT   (--help tells more)
# It keeps to what BusyBox offers, and is one function so that the shell has read all of it before it acts.
set -eu
export LC_ALL=C

main() {
    cd "$(dirname "$0")"
    if [ -z "${NIGHTROUND_IN_COPY:-}" ]; then
        # An installed release knows the maker's key. It checks this kit, and runs this script in its own copy.
        upgrade=/opt/nightround/current/upgrade.sh
        [ ! -f "$upgrade" ] || exec sh "$upgrade" "$@"
        enter_private_copy
    fi
    require_whole_kit
    python="${PYTHON:-python@python@}"
    command -v "$python" >/dev/null || refuse "This kit needs $python, which was not found. Give its path, as in
'sudo PYTHON=/path/to/python sh install.sh', or ask the maker for a kit for this device."
    "$python" -B -E -s -m installer install "$@"
}

# What is checked must be what is used, even if the stick changes meanwhile.
enter_private_copy() {
    scratch=$(mktemp -d)
    trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
    trap 'exit 1' HUP INT TERM
    cp -RP . "$scratch/kit" || refuse "This kit could not be copied to $scratch. Nothing was changed."
    cd "$scratch/kit"
}

# The printed card vouches for this script, and this script for all else that could run.
require_whole_kit() {
    rest=$(sed '/^[^ ]*  install\.sh$/d; /^[^ ]*  card\.txt$/d' SHA256SUMS 2>/dev/null | sha256sum)
    [ "${rest%% *}" = @rest@ ] || damaged SHA256SUMS
    # A line that is not in both listings is a file that was added, removed or changed.
    odd=$({ list_files; cat SHA256SUMS; } | sort | uniq -u)
    [ -z "$odd" ] || damaged "$(printf '%s\n' "$odd" | sed 's/^[^ ]*  //; s/[^ -~]/?/g; q')"
}

list_files() {
    find . ! -type d ! -type f
    find . -type f ! -path ./SHA256SUMS ! -path ./SHA256SUMS.sig ! -path ./bundle/SHA256SUMS.sig \
        -exec sha256sum {} + | sed 's|  \./|  |'
}

damaged() {
    refuse "This kit is damaged: $1 was added, removed or changed.
Nothing was changed on the device. Get a fresh copy from the maker."
}

refuse() {
    printf '%s\n' "$1" >&2
    exit 1
}

main "$@"; exit
