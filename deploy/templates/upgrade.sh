#!/bin/sh
# Checks the kit in the current folder with the installed release, and only then lets it install itself:
#   sudo sh /opt/nightround/current/upgrade.sh   (--help tells more)
set -eu
kit=$(pwd)
cd /opt/nightround/current
exec venv/bin/python -B -E -s -m installer upgrade "$kit" "$@"
