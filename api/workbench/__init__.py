"""The workbench: static files that use the public API, as any other client would."""

from setpoint.api.workbench.routes import add_workbench

__all__ = ["add_workbench"]
