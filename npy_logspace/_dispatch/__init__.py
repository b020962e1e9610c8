"""From a public call to a kernel call.

`public.py` sends a call to its fast path, to the xarray adapter or to a back end. The function's
body then calls one of the generic implementations in `generic.py`. `schemas.py` drives all of them.
"""
