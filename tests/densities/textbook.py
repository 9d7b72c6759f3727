"""Divergences between logits as the textbooks write them, in PyTorch, and inputs to try them on."""

import math

import torch

import fdiv

FAMILIES = {"js(0.9)": 0.9, "js(0.001)": 0.001, "alpha(0.3)": 0.3, "alpha(1.3)": 1.3, "alpha(0.999)": 0.999}
NAMES = ["kl", "reverse-kl", "js", "jeffreys", "tv", "squared-hellinger", "reverse-chi2", *FAMILIES]


def divergence(name):
    return getattr(fdiv.divergences, name.partition("(")[0])(FAMILIES[name]) if name in FAMILIES else name


def textbook(p, q, name):
    p, q = p.log_softmax(-1), q.log_softmax(-1)

    def kl(a, b):
        return (a.exp() * (a - b)).sum(-1)

    def js(beta):
        mixture = torch.logaddexp(p + math.log(beta), q + math.log(1 - beta))
        return beta * kl(p, mixture) + (1 - beta) * kl(q, mixture)

    def alpha(a):
        return ((a * p + (1 - a) * q).exp().sum(-1) - 1) / (a * (a - 1))

    if name in FAMILIES:
        return (js if name.startswith("js") else alpha)(FAMILIES[name])
    return {
        "kl": lambda: kl(p, q),
        "reverse-kl": lambda: kl(q, p),
        "jeffreys": lambda: kl(p, q) + kl(q, p),
        "js": lambda: js(0.5),
        "tv": lambda: (p.exp() - q.exp()).abs().sum(-1) / 2,
        "squared-hellinger": lambda: alpha(0.5) / 4,
        "reverse-chi2": lambda: 2 * alpha(-1),
        "triangular": lambda: ((p.exp() - q.exp()) ** 2 / (p.exp() + q.exp())).sum(-1),
    }[name]()


def ours(p, q, name, **arguments):
    return fdiv.exact(p, q, divergence(name), given="logits", **arguments)


def factors_for(values):
    return torch.linspace(1, 2, values.numel(), device=values.device).reshape(values.shape)


def with_gradients(function, p, q, name):
    p, q = (each.detach().requires_grad_() for each in (p, q))
    values = function(p, q, name)
    return values.detach(), *torch.autograd.grad(values, (p, q), factors_for(values).to(values))


def logits(shape, apart=0.5, offset=0.0):
    p, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    return 3 * p, 3 * p + apart * noise + offset
