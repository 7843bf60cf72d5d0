"""Traces: read, replayed and compared."""
