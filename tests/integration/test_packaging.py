import os
import subprocess
import sys


def test_installed_wheel_runs_outside_checkout(project_root, sample_log, tmp_path):
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, project_root], check=True
    )
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}, "text": True}
    print_paths = "import streamnb, streamnb_consumers as consumers; print(streamnb.__file__, consumers.__file__)"
    assert subprocess.check_output([sys.executable, "-c", print_paths], **options).count(str(site)) == 2
    assert len(list(site.glob("*/py.typed"))) == 2

    subprocess.run(
        [site / "bin" / "streamnb", "evaluate", sample_log, "--report", "report.html"], check=True, **options
    )
    assert "<svg" in (tmp_path / "report.html").read_text()
