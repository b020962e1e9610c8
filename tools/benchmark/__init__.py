"""Times npy_logspace against other libraries. See `python -m tools.benchmark --help`."""
