"""Fitting a trained network to a design, from samples without labels."""

from .driver import VERSION, Tuned, tune

__all__ = ["VERSION", "Tuned", "tune"]
