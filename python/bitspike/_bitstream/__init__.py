"""Devices, their arrays, generators and streams."""
