"""The polymer experiment, which ships in the wheel."""

from importlib.resources import files

EXAMPLE_KIND = "optimize"


def example_table() -> bytes:
    return (files("setpoint.examples") / "polymer.csv").read_bytes()


def example_request() -> bytes:
    return (files("setpoint.examples") / "polymer.json").read_bytes()
