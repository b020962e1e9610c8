"""Adapters for optional libraries that wrap arrays or configure the process."""
