"""Evaluate machine-learning models, and publish the report.

`__init__.pyi` lists the public API, which is all that a plugin needs. Names load on first use, which keeps the
command quick.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
