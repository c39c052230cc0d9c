import signal

import pytest
from harness import TORCH1, TORCH2
from traces import recordings  # noqa: F401 (a fixture)

# A shell starts a background command with Ctrl-C ignored, and every job would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", params=[TORCH2, TORCH1], ids=["torch2", "torch1"])
def python(request):
    """Each interpreter that has a PyTorch."""
    return request.param
