import json

import pytest
from click.testing import CliRunner

from fdiv.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in an empty folder. Returns parsed JSON, the summary, or the error message."""
    monkeypatch.chdir(tmp_path)

    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    def run(*arguments, code=0, **settings):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, **settings)
        assert result.exit_code == code, result.output
        if code == 2:
            assert not result.stdout
            return result.stderr
        return (
            json.loads(result.stdout, parse_constant=refuse)
            if "--json" in arguments
            else " ".join(result.stdout.split())
        )

    return run
