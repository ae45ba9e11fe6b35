"""Train a classifier from a few labels and a large unlabelled pool."""

import lazy_loader

# Names load on first use, so that the command line starts without importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
