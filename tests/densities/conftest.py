from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

# XLA still simplifies each graph, but no longer spends a second on machine code that runs once.
QUICK_TO_COMPILE = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_use_fusion_emitters": False,
}


@pytest.fixture(params=["torch", "jax"])
def framework(request):
    """One face for both: `array`, `log_softmax`, and `gradient` of a function at a NumPy point."""
    library = pytest.importorskip(request.param)
    if request.param == "jax":
        compiled = partial(library.jit, compiler_options=QUICK_TO_COMPILE)
        with library.enable_x64():
            yield SimpleNamespace(
                name="jax",
                array=lambda values, dtype="float64": library.numpy.asarray(values, dtype=dtype),
                log_softmax=library.nn.log_softmax,
                gradient=lambda function, at: np.asarray(compiled(library.grad(function))(np.array(at, float))),
            )
        return

    def array(values, dtype="float64"):
        return library.tensor(np.asarray(values), dtype=getattr(library, dtype))

    def gradient(function, at):
        point = array(at).requires_grad_()
        return library.autograd.grad(function(point), point)[0].numpy()

    yield SimpleNamespace(name="torch", array=array, log_softmax=lambda x: x.log_softmax(-1), gradient=gradient)
