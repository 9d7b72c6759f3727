"""What a program can rely on: names, arguments, flags, JSON keys and seeded values.

    python tests/released/surface.py > tests/released/VERSION.json

records them at a release. The tests then hold every later version to each record.
"""

import contextlib
import dataclasses
import inspect
import json
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import stats

import fdiv
from fdiv.cli import main

COMMANDS = (
    "demo",
    "compare a.csv b.csv --fail-above 0.6",
    "compare a.csv a.csv",
    "compare sets.csv --by kind --ignore id --method nn-risk",
    "cluster sets.csv --set id --label kind",
    "matrix sets.csv --set id --ignore kind",
    "logprobs tokens.csv --p p --q q",
)


def signatures():
    """The arguments of every public function, class and method. Other members have None."""
    found = {}
    for name in fdiv.__all__:
        member = getattr(fdiv, name)
        inner = {f"{name}.{each}": getattr(member, each) for each in member.__all__} if inspect.ismodule(member) else {}
        found |= inner or {name: member}
    for name, member in list(found.items()):
        if inspect.isclass(member):
            own = {key for base in member.__mro__ if base.__module__.startswith("fdiv") for key in vars(base)}
            own |= set(getattr(member, "__dataclass_fields__", ()))
            found |= {f"{name}.{key}": getattr(member, key, None) for key in sorted(own) if key[0] != "_"}
    return {name: _arguments(member) for name, member in found.items()}


def _arguments(member):
    if not callable(member) or (inspect.isclass(member) and issubclass(member, Exception)):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(member).parameters.values()
        if each.name[0] != "_"
    ]


def flags():
    """Each flag's default, whether it takes a value, and its choices."""
    return {
        f"{name} {flag}": {
            "default": option.default if isinstance(option.default, str | int | float) else None,
            "switch": getattr(option, "is_flag", False),
            "required": option.required,
            "choices": sorted(option.type.choices) if isinstance(option.type, click.Choice) else [],
        }
        for name, command in main.commands.items()
        for option in command.params
        for flag in (*option.opts, *option.secondary_opts)
    }


def outputs():
    """The path and type of each value in each command's JSON, and the files that the commands write."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, shift in (("a.csv", 0), ("b.csv", 2)):
            pd.DataFrame({"u": rng.normal(shift, size=80), "v": rng.choice(["s", "t"], 80)}).to_csv(name)
        ids = np.arange(120) // 20
        pd.DataFrame({"id": ids, "kind": ids % 3, "u": rng.normal(3 * (ids % 3))}).to_csv("sets.csv", index=False)
        pd.DataFrame(-rng.exponential(size=(50, 2)), columns=["p", "q"]).to_csv("tokens.csv", index=False)
        keys = {each: sorted(set(_paths(json.loads(_run(f"{each} --json"))))) for each in COMMANDS}
        _run("cluster sets.csv --set id --ignore kind -k 3 -o clusters.csv")
        for name in ("matrix.csv", "matrix.npy"):
            _run(f"matrix sets.csv --set id --ignore kind -o {name}")
        _run("compare a.csv b.csv --scores scores.csv")
        stored = {name: Path(name).read_bytes().decode() for name in ("clusters.csv", "matrix.csv", "scores.csv")}
        return {"keys": keys, "stored": stored | {"matrix.npy": np.load("matrix.npy").tolist()}}


def _run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def _paths(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            # These are keyed by the user's names, or by whichever learners helped.
            yield from _paths(item, f"{path}.{'*' if path.endswith(('labels', 'columns', 'learners')) else key}")
    elif isinstance(value, list) and not path.endswith(("warnings", "notes")):
        for item in value:
            yield from _paths(item, f"{path}[]")
    else:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def values():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(150, 3)), rng.normal(0.6, 1.3, (120, 3))
    tables = [
        pd.DataFrame({"u": points[:, 0], "word": rng.choice(list("abc"), len(points)), "count": points[:, 1].round()})
        for points in (x, y)
    ]
    tables[1].loc[:9, ["u", "word"]] = np.nan
    sets = [rng.normal(i / 3, size=(20 + i, 2)) for i in range(5)]
    p, q = [0.7, 0.2, 0.1], [0.1, 0.3, 0.6]

    def numbers(result):
        return [result.value, result.raw, result.standard_error, *result.confidence_interval()]

    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fdiv.FdivWarning)
        for method in ("nn-risk", "nn-bound", "knn"):
            found[f"estimate {method}"] = numbers(fdiv.estimate(x, y, method=method, rng=1))
            found[f"unscaled {method}"] = numbers(fdiv.estimate(x, y, "jeffreys", method=method, scale=None))
            for policy in ("keep", "omit"):
                found[f"{policy} {method}"] = numbers(fdiv.estimate(*tables, method=method, nan_policy=policy))
        for method in ("nn-risk", "nn-bound", "knn", "mmd", "nn-separation"):
            found[f"pairwise {method}"] = fdiv.pairwise(sets, method=method)
            found[f"against others {method}"] = fdiv.pairwise(sets[:2], sets[2:], method=method)
        found["pairwise tables"] = fdiv.pairwise(tables[1:], [tables[0][:70], tables[0][70:]], nan_policy="keep")
        found["risk curve"] = np.array(dataclasses.astuple(fdiv.risk_curve(x, y))[:3])[:, ::30]
        found["kernel"] = fdiv.DivergenceKernel().fit(sets[:4]).transform(sets[3:])
    for name in fdiv.divergences.names():
        found[f"exact {name}"] = [fdiv.exact(p, q, name), fdiv.exact(stats.norm(), stats.norm(1, 1.2), name)]
        found[f"monte carlo {name}"] = numbers(fdiv.monte_carlo(stats.norm(), stats.norm(1, 1.2), name, n=500, rng=0))
    found["log probs"] = numbers(fdiv.from_log_probs(-np.abs(x[:120, 0]), -np.abs(y[:, 0])))
    return {name: np.ravel(each).tolist() for name, each in found.items()}


if __name__ == "__main__":
    record = {"signatures": signatures(), "flags": flags(), **outputs(), "values": values()}
    sections = (
        f"{json.dumps(name)}: {{\n" + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in part.items()) + "\n}"
        for name, part in record.items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
