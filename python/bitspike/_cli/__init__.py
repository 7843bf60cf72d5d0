"""The ``bitspike`` command."""
