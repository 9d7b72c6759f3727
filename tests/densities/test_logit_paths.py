"""The fused paths for logits, against float64 autograd of the textbook formulas."""

import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from scipy.stats import norm

import fdiv
from fdiv.densities.vectors import dispatch, logit_formula

torch = pytest.importorskip("torch")
from fdiv.densities.vectors import logit_operator  # noqa: E402
from tests.densities.textbook import NAMES, factors_for, logits, ours, textbook, with_gradients  # noqa: E402


@pytest.fixture(params=["kernel", "arrays"])
def path(request, monkeypatch, default_threads):
    """Sends small inputs down one fused path, in several blocks and on two threads."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(dispatch, "_FEW", 0)
    monkeypatch.setattr(dispatch, "_BLOCK", 2000)
    monkeypatch.setattr(logit_operator, "_CPU_BLOCK", 2000)
    monkeypatch.setattr(logit_formula, "_KERNEL_CELLS", 0 if request.param == "kernel" else math.inf)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("apart", "offset"), [(0.001, 0), (0.01, 1000), (0.7, -2.5), (30, 0)])
@pytest.mark.parametrize("width", [16, 1003])
def test_values_and_gradients(name, apart, offset, width, path):
    p, q = (each[:, :-1] for each in logits((2, 4, width), apart, offset))
    found, truth = with_gradients(ours, p, q, name), with_gradients(textbook, p.double(), q.double(), name)
    tolerance = 1e-5 if width > 16 else 3e-4
    # Only tv has a corner, through which a softmax's rounding passes unsquared.
    rounding = torch.finfo().eps if name == "tv" else 0
    np.testing.assert_allclose(found[0], truth[0], rtol=tolerance, atol=rounding)
    np.testing.assert_allclose(ours(p.numpy(), q.numpy(), name), truth[0], rtol=tolerance, atol=rounding)
    for gradient, true in zip(found[1:], truth[1:], strict=True):
        assert (gradient - true).abs().max() < 1e-5 * true.abs().max() + rounding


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
        # Where a term overflows, the plain path's gradient is NaN.
        known = ~expected.isnan()
        assert not each.isnan().any()
        np.testing.assert_allclose(each[known], expected[known], rtol=2e-5, atol=1e-6)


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


@pytest.mark.parametrize("name", ["kl", "js(0.9)", "alpha(0.3)", "triangular"])
@pytest.mark.parametrize("fused", [True, False])
def test_masks_and_temperatures(name, fused, path, monkeypatch):
    monkeypatch.setattr(dispatch, "_FEW", 0 if fused else math.inf)
    p, q = logits((3, 6, 200))
    attention = torch.tensor([[0, 0, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0], [0, 1, 1, 1, 1, 1, 0]])
    used = torch.tensor([[0, 0, 1, 1, 1, 1], [1, 1, 1, 0, 0, 0], [0, 1, 1, 1, 1, 0]]) == 1
    truth = with_gradients(lambda p, q, name: textbook(p / 2.5, q / 2.5, name) * used, p.double(), q.double(), name)
    p[~used], q[~used] = math.nan, -math.inf
    for mask in (attention, used, used.numpy()):
        found = with_gradients(partial(ours, mask=mask, temperature=2.5), p, q, name)
        for each, true in zip(found, truth, strict=True):
            assert (each - true).abs().max() < 1e-5 * true.abs().max()
            assert not each[~used].any()
        np.testing.assert_allclose(ours(p.numpy(), q.numpy(), name, mask=mask, temperature=2.5), truth[0], rtol=1e-5)
    differentiable = torch.autograd.grad(
        ours(p, q.requires_grad_(), name, mask=used, temperature=2.5), q, factors_for(used), create_graph=True
    )
    np.testing.assert_allclose(differentiable[0].detach(), truth[2], atol=1e-6)
    with pytest.raises(fdiv.InputError, match="NaN"):
        ours(p, q, name, mask=torch.ones(3, 6))


def test_a_mask_and_a_temperature_under_jit(framework):
    p, q = np.array([[1.0, 2.0], [np.nan, 0.0]]), np.array([[3.0, 1.0], [np.inf, 0.0]])
    gradient = framework.gradient(lambda q: ours(framework.array(p), q, "kl", mask=[1, 0], temperature=2).sum(), q)
    np.testing.assert_allclose(gradient, [(softmax(q[0] / 2) - softmax(p[0] / 2)) / 2, [0, 0]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"given": "logits", "temperature": 0}, "positive"),
        ({"temperature": 2}, "given='logits'"),
        ({"mask": [1, 0, 1, 1]}, "mask has shape"),
        ({"mask": [0, -math.inf]}, "mask must hold"),
    ],
)
def test_bad_masks_and_temperatures(arguments, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.exact([[0.5, 0.5]] * 2, [[0.1, 0.9]] * 2, **arguments)
    with pytest.raises(fdiv.InputError, match=r"not distributions|positive"):
        fdiv.exact(norm(), norm(1), **arguments)


@pytest.mark.parametrize("name", ["js", "js(0.9)", "alpha(0.3)"])
def test_second_derivatives_and_transforms(name, path):
    p, q = logits((3, 20))

    def derivatives(function):
        def loss(student):
            return function(p, student, name).sum()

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
        return fdiv.exact(p, q, name, given="logits", mask=p[:, 2] > 0, temperature=2) + drawn

    p, q = logits((rows, 1000))
    found = with_gradients(torch.compile(loss, fullgraph=True, backend="aot_eager"), p, q, "kl")
    for each, expected in zip(found, with_gradients(loss, p, q, "kl"), strict=True):
        np.testing.assert_allclose(each, expected, atol=1e-6)


def test_lists_and_masks_take_the_tensors_type_and_device():
    p = torch.zeros(40, 2000, device="meta", requires_grad=True)
    drawn = fdiv.pointwise(p[0, :2], [-1.0, -2.0], mask=torch.tensor([True, False]))
    for result in (drawn, ours(p, p, "kl"), ours(p, [0] * 2000, "triangular")):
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
    top = -np.sort(-whole)[..., :20]
    with pytest.warns(fdiv.FdivWarning) if rows == 1 else pytest.raises(fdiv.InputError) as caught:
        ours(*top, "kl")
    assert "from_top_log_probs" in str(caught[0].message if rows == 1 else caught.value)
    # The same tokens on both sides, which two models this close rank alike.
    with pytest.warns(fdiv.FdivWarning, match="from_top_log_probs"):
        ours(top[0], top[0] * 1.001, "kl")
