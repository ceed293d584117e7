"""Which process settings give good parts, and how sure that is.

analysis = setpoint.run("optimize", "runs.csv", factors=["time"], responses=[{"name": "yield", "lower": 80}])
"""

# Not imported from `typing`, which takes longer to load than the rest of this package.
TYPE_CHECKING = False

__all__ = ["Analysis", "InputError", "Model", "Notice", "load", "run"]

if TYPE_CHECKING:
    from setpoint.interface import Analysis, InputError, Model, Notice, load, run
else:

    def __getattr__(name: str) -> object:
        """NumPy loads on first use, so the command line and the service's children start without it."""
        if name not in __all__:
            raise AttributeError(f"module 'setpoint' has no attribute '{name}'")
        from setpoint import interface

        return getattr(interface, name)

    def __dir__() -> list[str]:
        return __all__
