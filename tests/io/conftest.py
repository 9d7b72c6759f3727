import pytest

from fdiv._core.notices import command_flags


@pytest.fixture
def on_the_command_line():
    token = command_flags.set(frozenset({"--ignore", "--categories"}))
    yield
    command_flags.reset(token)
