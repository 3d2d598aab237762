import os

import pytest

from tests.postfix.instance import POSTFIX, Postfix


@pytest.fixture
def postfix(folder):
    if not POSTFIX:
        pytest.skip("Postfix is not installed")
    if os.geteuid() != 0:
        pytest.skip("only root can start Postfix")
    instance = Postfix(folder / "postfix")
    yield instance
    instance.stop()
