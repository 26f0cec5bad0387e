"""Bindings to the driver."""
