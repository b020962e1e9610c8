"""The functions of `ls.torch` from their definitions, for moderate values."""

import math

import torch


def draw_tensor(*shape, dtype=torch.float64, seed=0):
    """Draw a leaf tensor with values small enough that no phase is near the branch cut at π."""
    generator = torch.Generator().manual_seed(sum(shape) + seed)
    return (torch.randn(shape, dtype=dtype, generator=generator) / 2).requires_grad_()


def logaddexp(input, other):
    return (input.exp() + other.exp()).log()


def logsubexp(input, other):
    return (input.exp() - other.exp()).log()


def log1mexp(input):
    return (1 - input.exp()).log()


def _compute_terms(input, where):
    return input.exp() if where is None else input.exp() * torch.as_tensor(where)


def _sum_groups(terms, dim, groups, labels):
    """Return the sum of the group of each of `labels`."""
    is_member = torch.tensor([[label == other for label in labels] for other in groups])
    return (terms.movedim(dim, -1) @ is_member.to(terms.dtype)).movedim(-1, dim)


def logsumexp(input, dim, keepdim=False, where=None, groups=None, num_groups=None):
    terms = _compute_terms(input, where)
    if groups is None:
        return terms.sum(dim, keepdim).log()
    return _sum_groups(terms, dim, groups, range(num_groups or max(groups) + 1)).log()


def _sum_rows(input, dim, where, groups):
    terms = _compute_terms(input, where)
    return terms.sum(dim, True) if groups is None else _sum_groups(terms, dim, groups, groups)


def softmax(input, dim, where=None, groups=None):
    return _compute_terms(input, where) / _sum_rows(input, dim, where, groups)


def log_softmax(input, dim, where=None, groups=None):
    y = input - _sum_rows(input, dim, where, groups).log()
    return y if where is None else torch.where(torch.as_tensor(where), y, -math.inf)


def _scan(step, identity, inputs, dim, reverse, exclusive, groups):
    steps = list(zip(*(x.unbind(dim) for x in inputs), strict=True))
    outputs, states = [None] * len(steps), {}
    for index in range(len(steps))[:: -1 if reverse else 1]:
        label = 0 if groups is None else groups[index]
        previous = states.get(label, identity + torch.zeros_like(steps[0][0]))
        states[label] = step(previous, *steps[index])
        outputs[index] = previous if exclusive else states[label]
    return torch.stack(outputs, dim)


def logcumsumexp(input, dim, reverse=False, exclusive=False, groups=None):
    sums = _scan(torch.add, 0, [input.exp()], dim, reverse, exclusive, groups)
    return torch.where(sums == 0, -math.inf, torch.where(sums == 0, 1, sums).log())


def cumprod(input, dim, reverse=False, exclusive=False, groups=None):
    return _scan(torch.mul, 1, [input], dim, reverse, exclusive, groups)


def log_linear_recurrence(log_a, log_b, dim, initial=-math.inf, reverse=False):
    inputs, state = torch.broadcast_tensors(log_a.exp(), log_b.exp()), math.e**initial
    return _scan(lambda h, a, b: a * h + b, state, inputs, dim, reverse, False, None).log()


def logmatmulexp(input, other):
    return (input.exp() @ other.exp()).log()


def replace_infinities(y):
    """Finite differences do not exist at a result of -inf."""
    return torch.where(y.real == -math.inf, 0, y)


_GROUPS, _IDS = [1, 0, 1, 1], [10**12, 5, 10**12, 10**12]
_WHERE = [True, True, False, True]

# Each call takes `ls.torch` or this module, and a tensor of shape (3, 4).
COMPLEX_CALLS = {
    "logaddexp": lambda f, x: f.logaddexp(x, x.flip(-1) / 2),
    "logaddexp broadcast": lambda f, x: f.logaddexp(x[:, :1], x[0] / 2),
    "logsumexp": lambda f, x: f.logsumexp(x, -1),
    "logsumexp keepdim where": lambda f, x: f.logsumexp(x, (1, 0), True, where=_WHERE),
    "logsumexp groups": lambda f, x: f.logsumexp(
        x, 1, where=_WHERE, groups=[1, 0, -1, 1], num_groups=2
    ),
    "softmax": lambda f, x: f.softmax(x, 0),
    "softmax groups": lambda f, x: f.softmax(x, 1, where=_WHERE, groups=_IDS),
    "log_softmax": lambda f, x: f.log_softmax(x, (0, 1)),
    "log_softmax groups": lambda f, x: replace_infinities(
        f.log_softmax(x, 1, where=_WHERE, groups=_IDS)
    ),
    "logcumsumexp": lambda f, x: f.logcumsumexp(x, -1),
    "logcumsumexp options": lambda f, x: replace_infinities(
        f.logcumsumexp(x, 1, reverse=True, exclusive=True, groups=_GROUPS)
    ),
    "cumprod": lambda f, x: f.cumprod(x, 1),
    "cumprod options": lambda f, x: f.cumprod(x, 1, reverse=True, exclusive=True, groups=_IDS),
}
REAL_CALLS = {
    "logsubexp": lambda f, x: f.logsubexp(x + 3, x[0] / 2),
    "log1mexp": lambda f, x: f.log1mexp(x - 2),
    "recurrence": lambda f, x: f.log_linear_recurrence(x, x.flip(0) / 2, 1),
    "recurrence options": lambda f, x: f.log_linear_recurrence(
        x[0], x, 0, initial=x[1] * 2, reverse=True
    ),
    "logmatmulexp": lambda f, x: f.logmatmulexp(x, x[:2].T / 2),
    "logmatmulexp stack": lambda f, x: f.logmatmulexp(x[0, :2], x.reshape(3, 2, 2)),
}
CALLS = COMPLEX_CALLS | REAL_CALLS
