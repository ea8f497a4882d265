import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_kernel_cache(tmp_path_factory):
    """No test reads or fills the user's own cache. Child processes inherit this one."""
    os.environ["ROWWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernel-cache"))
