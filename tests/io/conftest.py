import pytest

from fdiv.cli.commands.compare import compare
from fdiv.cli.flags import FlagSpeller
from fdiv.report import spelling


@pytest.fixture
def on_the_command_line():
    with spelling(FlagSpeller(compare)):
        yield


@pytest.fixture(autouse=True)
def in_parallel(default_threads):
    """Files are read in parts, on several threads."""
