import pytest
import scipy.linalg  # noqa: F401  # loads scipy's own BLAS, because only loaded libraries are limited
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def limit_blas_threads():
    """Idle BLAS threads busy-wait, which on small matrices multiplies the CPU time."""
    with threadpool_limits(1):
        yield
