#!/bin/sh
# Shows the monitor's level between visits, on three of the kernel's LEDs and as one word in a file, which the
# device's own screen can read. Adapt `show` to your hardware; nightround-lamp.service runs this.
set -eu

show() {
    echo "$1" > "$LEVEL_FILE.new"
    mv "$LEVEL_FILE.new" "$LEVEL_FILE"
    light "${GREEN:-}" "$1" OK
    light "${AMBER:-}" "$1" WATCH
    light "${RED:-}" "$1" ALERT
}

light() {
    [ -n "$1" ] || return 0
    if [ "$2" = "$3" ]; then cat "$1/max_brightness"; else echo 0; fi > "$1/brightness"
}

# Nothing is known yet, and a lamp left green would claim otherwise. The unit also calls this as it stops.
level=UNKNOWN
show $level
[ "${1:-}" != off ] || exit 0

while :; do
    status=0
    nightround status --wait $level "$@" > /dev/null || status=$?
    before=$level
    case $status in
        0) level=OK ;;
        1) level=WATCH ;;
        2) level=ALERT ;;
        *) level=UNKNOWN ;;
    esac
    show $level
    [ $level != $before ] || sleep 10  # the command failed
done
