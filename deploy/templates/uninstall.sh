#!/bin/sh
# Removes Nightround and keeps its history:  sudo sh uninstall.sh   (--erase-history removes that too)
set -eu
cd "$(dirname "$0")"

python=venv/bin/python
[ -x "$python" ] || python="${PYTHON:-python@python@}"
exec "$python" -B -E -s -m installer uninstall "$@"
