import subprocess
import sys

import pytest

PRINT_MODULES = (
    "import sys; from streamnb_consumers.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
)


@pytest.mark.parametrize("arguments", ["--help", "replay --help", "worker --help"])
def test_help_imports_no_heavy_library(arguments):
    output = subprocess.check_output([sys.executable, "-c", PRINT_MODULES, *arguments.split()], text=True)
    modules = output.splitlines()[-1].split()
    assert "click" in modules
    assert {"numba", "numpy", "river", "kafka"}.isdisjoint(modules)
