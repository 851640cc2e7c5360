import signal
import subprocess
import sys
from urllib.request import urlopen

import pytest

from monitor.plant import FAULTS


def test_the_demo_finds_each_fault_and_repeats_itself(ratiowatch):
    result = ratiowatch("demo", "--fast")
    assert result.code == 0
    found = result.out.partition("It finds:")[2]
    for fault in FAULTS:
        assert f"pump-{fault.pump + 1}  {next(iter(fault.shifts))}" in found
    assert "pump-1" not in found
    assert "pump-6" not in found
    assert ratiowatch("demo", "--fast").out == result.out


def test_the_paced_demo_serves_metrics_until_interrupted():
    command = [
        sys.executable,
        "-c",
        "from monitor.cli import main; main()",
        "demo",
        "--listen",
        "127.0.0.1:0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stdout if "/metrics" in line)
            next(line for line in process.stdout if "pump-2  flow" in line)
            with urlopen(url) as reply:
                assert 'ratiowatch_key_alert_open{equipment="default",key="pump-2"' in reply.read().decode()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["plant.csv", "plant.jsonl"])
def test_a_simulated_file_replays_as_the_demo(ratiowatch, name):
    assert ratiowatch("simulate", name).code == 0
    replayed = ratiowatch("replay", name).out
    demo = ratiowatch("demo", "--fast").out
    endings = [line.split("  ")[-1] for line in demo.splitlines() if "  resolved  " in line]
    assert len(endings) >= len(FAULTS)
    assert all(ending in replayed for ending in endings)


def test_help_imports_nothing_heavy():
    code = "from monitor.cli import main; main(['replay', '--help'])"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True)
    assert "--reference" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "polars"}
