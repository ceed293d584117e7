"""Run-to-run control of a running line: its state, its next recipe and its alarms."""
