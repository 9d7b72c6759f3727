"""The fused paths for logits, against float64 autograd of the textbook formulas."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import log_softmax

import fdiv
from fdiv.densities.vectors import dispatch, logit_formula

torch = pytest.importorskip("torch")
from fdiv.densities.vectors import logit_operator  # noqa: E402

NAMES = ["kl", "reverse-kl", "js", "jeffreys"]


@pytest.fixture(params=["kernel", "arrays"])
def path(request, monkeypatch):
    """Sends small inputs down one fused path, in several blocks."""
    monkeypatch.setattr(dispatch, "_FEW", 0)
    monkeypatch.setattr(dispatch, "_BLOCK", 2000)
    monkeypatch.setattr(logit_operator, "_CPU_BLOCK", 2000)
    monkeypatch.setattr(logit_formula, "_KERNEL_CELLS", 0 if request.param == "kernel" else math.inf)


def textbook(p, q, name):
    p, q = p.log_softmax(-1), q.log_softmax(-1)

    def kl(a, b):
        return (a.exp() * (a - b)).sum(-1)

    mean = p.logaddexp(q) - math.log(2)
    return {"kl": kl(p, q), "reverse-kl": kl(q, p), "jeffreys": kl(p, q) + kl(q, p)}.get(
        name, (kl(p, mean) + kl(q, mean)) / 2
    )


def ours(p, q, name):
    return fdiv.exact(p, q, name, given="logits")


def with_gradients(function, p, q, name):
    p, q = (each.detach().requires_grad_() for each in (p, q))
    values = function(p, q, name)
    factors = torch.linspace(1, 2, values.numel(), dtype=values.dtype, device=values.device).reshape(values.shape)
    return values.detach(), *torch.autograd.grad(values, (p, q), factors)


def logits(shape, apart=0.5, offset=0.0):
    p, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    return 3 * p, 3 * p + apart * noise + offset


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("apart", "offset"), [(0.001, 0), (0.01, 1000), (0.7, -2.5), (30, 0)])
@pytest.mark.parametrize("width", [16, 1003])
def test_values_and_gradients(name, apart, offset, width, path):
    p, q = (each[:, :-1] for each in logits((2, 4, width), apart, offset))
    found, truth = with_gradients(ours, p, q, name), with_gradients(textbook, p.double(), q.double(), name)
    tolerance = 1e-5 if width > 16 else 3e-4
    np.testing.assert_allclose(found[0], truth[0], rtol=tolerance)
    np.testing.assert_allclose(ours(p.numpy(), q.numpy(), name), truth[0], rtol=tolerance)
    for gradient, true in zip(found[1:], truth[1:], strict=True):
        assert (gradient - true).abs().max() < 1e-5 * true.abs().max()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("absent", [-math.inf, torch.finfo().min, -1e9])
def test_masks_and_infinities_as_on_the_plain_path(name, absent, path, monkeypatch):
    p, q = logits((4, 37))
    p[0, 30:] = q[0, 30:] = p[1, -1] = q[2, 3] = absent
    found, as_arrays = with_gradients(ours, p, q, name), ours(p.numpy(), q.numpy(), name)
    monkeypatch.setattr(dispatch, "_FEW", math.inf)
    plain = with_gradients(ours, p.double(), q.double(), name)
    np.testing.assert_allclose(as_arrays, plain[0], rtol=1e-5)
    for each, expected in zip(found, plain, strict=True):
        np.testing.assert_allclose(each, expected, rtol=2e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["reverse-kl", "js"])
@pytest.mark.parametrize(("at", "fault"), [(5, math.nan), (36, math.inf), (slice(None), -math.inf)])
def test_faults_are_named(name, at, fault, path):
    p, q = logits((3, 37))
    q[1, at] = fault
    for pair in ((p, q), (p.numpy(), q.numpy())):
        with pytest.raises(fdiv.InputError, match=r"^q h"):
            ours(*pair, name)


def test_half_precision_broadcasts_and_float64(path):
    p, q = logits((5, 100))
    values, of_p, of_q = with_gradients(ours, p[0].bfloat16(), q.bfloat16(), "kl")
    truth = with_gradients(textbook, p[0].bfloat16().double(), q.bfloat16().double(), "kl")
    assert (values.dtype, of_p.dtype, of_p.shape) == (torch.float32, torch.bfloat16, (100,))
    np.testing.assert_allclose(values, truth[0], rtol=1e-5)
    np.testing.assert_allclose(of_q.float(), truth[2], rtol=1e-2, atol=1e-7)
    np.testing.assert_allclose(ours(p.double(), q, "js"), textbook(p.double(), q.double(), "js"), rtol=1e-12)
    np.testing.assert_allclose(ours(p[0], q[0], 2 * fdiv.divergences.get("kl")), 2 * textbook(p, q, "kl")[0], rtol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-11), ("bfloat16", 1e-2)])
@pytest.mark.parametrize(("apart", "offset"), [(0.01, 0), (0.7, 100)])
def test_a_cuda_device_agrees_with_the_cpu(name, dtype, tolerance, apart, offset):
    p, q = (each.to(getattr(torch, dtype))[:, :-1] for each in logits((2, 101, 50_257), apart, offset))
    p[0, 0, 30:] = q[0, 0, 30:] = p[0, 1, -1] = q[0, 2, 3] = -math.inf
    found, expected = with_gradients(ours, p.cuda(), q.cuda(), name), with_gradients(ours, p, q, name)
    assert all(each.is_cuda for each in found)
    np.testing.assert_allclose(found[0].cpu(), expected[0], rtol=min(tolerance, 1e-5))
    for gradient, true in zip(found[1:], expected[1:], strict=True):
        assert (gradient.cpu() - true).abs().max() < tolerance * true.abs().max()
    q[1, 5, 7] = math.nan
    with pytest.raises(fdiv.InputError, match=r"^q holds NaN"):
        ours(p.cuda(), q.cuda(), name)


def test_second_derivatives_and_transforms(path):
    p, q = logits((3, 20))

    def derivatives(function):
        def loss(student):
            return function(p, student, "js").sum()

        with torch.autograd.forward_ad.dual_level():
            forward = torch.autograd.forward_ad.unpack_dual(loss(torch.autograd.forward_ad.make_dual(q, p))).tangent
        return [
            forward,
            torch.autograd.functional.hessian(loss, q),
            torch.autograd.functional.jacobian(lambda student: function(p, student, "kl"), q, vectorize=True),
            torch.func.hessian(loss)(q),
            torch.func.vmap(torch.func.grad(loss))(q),
        ]

    for found, truth in zip(derivatives(ours), derivatives(textbook), strict=True):
        np.testing.assert_allclose(found, truth, atol=2e-6)


@pytest.mark.parametrize("rows", [3, 40])
def test_compiles_as_one_graph(rows):
    def loss(p, q, name):
        drawn = fdiv.pointwise(p[:, 0] - 20, q[:, 0] - 20, name, mask=p[:, 1] > 0, max_log_ratio=5)
        return fdiv.exact(p, q, name, given="logits") + drawn

    p, q = logits((rows, 1000))
    found = with_gradients(torch.compile(loss, fullgraph=True, backend="aot_eager"), p, q, "kl")
    for each, expected in zip(found, with_gradients(loss, p, q, "kl"), strict=True):
        np.testing.assert_allclose(each, expected, atol=1e-6)


def test_lists_and_masks_take_the_tensors_type_and_device():
    p = torch.zeros(40, 2000, device="meta", requires_grad=True)
    drawn = fdiv.pointwise(p[0, :2], [-1.0, -2.0], mask=torch.tensor([True, False]))
    for result in (drawn, ours(p, p, "kl"), ours(p, [0] * 2000, "tv")):
        assert (result.dtype, result.device.type) == (torch.float32, "meta")


def test_the_kernel_is_loaded_only_for_large_arrays():
    script = """if True:
        import sys, numpy as np, fdiv
        for rows in (100, 1100):
            fdiv.exact(*np.ones((2, rows, 1000), np.float32), given="logits")
            print("numba" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("normalised", [True, False])
def test_the_top_of_a_vocabulary_is_noticed(rows, normalised, r):
    whole = r.normal(0, 3, (2, rows, 900))
    whole = log_softmax(whole, axis=-1) if normalised else whole
    ours(*whole, "kl")
    ours(-np.log(np.arange(1, 21)), -2 * np.log(np.arange(1, 21)), "kl")
    with pytest.warns(fdiv.FdivWarning, match="from_top_log_probs"):
        ours(*-np.sort(-whole)[..., :20], "kl")
