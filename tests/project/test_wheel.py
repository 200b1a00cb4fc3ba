import json
import subprocess
import sys
import zipfile

USER_BENCH = """
import harness_lab as hl
bench = hl.Bench(hl.layer("tool", step="echo", contract=int)(lambda n: n), cases=[1])
"""


def test_the_wheel_runs_the_demo_and_a_users_bench_outside_the_checkout(
    root, tmp_path, monkeypatch
):
    def python(*words):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", root)
    with zipfile.ZipFile(next((tmp_path / "dist").iterdir())) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = [path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"]
    assert installed == ["harness_lab"]

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    baselines = tmp_path / "site/harness_lab/contracts"
    find = "from harness_lab.core.files.bundled import contracts_folder; print(contracts_folder())"
    assert python("-c", find).strip() == str(baselines)
    assert "20/20" in python("-m", "harness_lab.assemble", "--write-evidence")
    python(
        "-m", "harness_lab", "check", "checkout", "--baseline", baselines / "checkout.baseline.json"
    )
    (tmp_path / "mine.py").write_text(USER_BENCH)
    python(
        "-m", "harness_lab", "sweep", "mine.py:bench", "--faults", "no_output", "--json", "r.json"
    )
    assert json.loads((tmp_path / "r.json").read_text())["summary"]["contract"]["localized"] == 1
