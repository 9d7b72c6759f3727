import pytest

from fdiv.cli.compare import compare
from fdiv.cli.flags import FlagSpeller
from fdiv.report import spelling


@pytest.fixture
def on_the_command_line():
    with spelling(FlagSpeller(compare)):
        yield
