"""Compiles neural networks into standalone bundles, and calls them on numpy arrays."""

from ingot._bundle import Bundle
from ingot._model import Model
from ingot._ports import Port
from ingot._tools import Error

__all__ = ["Bundle", "Error", "Model", "Port"]
