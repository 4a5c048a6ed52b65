import pytest
from rig import opened


@pytest.fixture
def rig():
    with opened() as new:
        yield new
