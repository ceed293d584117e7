from tests.e2e.fixtures import embedded

__all__ = ["embedded"]
