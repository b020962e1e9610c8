"""The defining formulas in NumPy, as references for inputs of moderate magnitude."""

import numpy as np


def sum_suffixes(x, axis=-1):
    return np.flip(np.flip(x, axis).cumsum(axis), axis)


def compute_log_sum(x, axis=-1, *, where=True):
    return np.log(np.exp(x.astype(np.result_type(x, float))).sum(axis, where=where))


def compute_softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def compute_log_scan(x, axis=-1):
    return np.log(np.exp(x).cumsum(axis))


def compute_log_scan_grad(x, grad):
    return np.exp(x) * sum_suffixes(grad / np.exp(x).cumsum(-1))


def compute_product_grad(x, grad):
    return sum_suffixes(grad * x.cumprod(-1)) / x
