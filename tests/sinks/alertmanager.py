import json
import subprocess
from contextlib import contextmanager

from tests.kafka.broker import free_port
from tests.servers import fetch, program, wait_until

RESOLVE_TIMEOUT_S = 2


@contextmanager
def running_alertmanager(folder):
    command = [program("prometheus-alertmanager", "alertmanager")]
    config = {
        "global": {"resolve_timeout": f"{RESOLVE_TIMEOUT_S}s"},
        "route": {"receiver": "nobody"},
        "receivers": [{"name": "nobody"}],
    }
    (folder / "alertmanager.json").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command += ["--config.file=alertmanager.json", "--storage.path=.", "--cluster.listen-address="]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            wait_until(lambda: fetch(f"http://{address}/-/ready")[0] == 200)
            yield f"http://{address}"
        finally:
            process.kill()


def active(url):
    return json.loads(fetch(f"{url}/api/v2/alerts")[1])
