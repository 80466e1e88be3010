#!/bin/sh
# Installs or upgrades Nightround:  sudo sh install.sh --device NUMBER   (--help tells more)
set -eu
cd "$(dirname "$0")"

# The installer checks the kit as well, this file included. Neither can vouch for itself.
if ! sha256sum --check --quiet --strict SHA256SUMS; then
    echo "This kit is damaged. Nothing was changed. Get a fresh copy from the maker." >&2
    exit 1
fi

python="${PYTHON:-python@python@}"
if ! command -v "$python" >/dev/null; then
    echo "This kit needs $python, which was not found. Give its path, as in" >&2
    echo "'sudo PYTHON=/path/to/python sh install.sh', or ask the maker for a kit for this device." >&2
    exit 1
fi
exec "$python" -B -E -s -m installer install "$@"
