"""Sessions in, pools and alarms out. The daemon, `replay` and `stress` all drive this."""
