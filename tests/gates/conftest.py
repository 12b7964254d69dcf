from tests.history.nights import project

__all__ = ["project"]
