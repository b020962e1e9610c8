"""Runs the CUDA back end in tests: emulated on the host, or on a device."""
