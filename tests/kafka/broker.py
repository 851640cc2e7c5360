"""A real one-node Apache Kafka broker on loopback. `make kafka` runs it on port 9092."""

import contextlib
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
PROTOCOLS = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
USER, PASSWORD = "watcher", "correct-horse-battery"


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _run(command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-3000:]}")


def jars():
    """Fetch the broker from Maven on first use."""
    folder = POM.parents[2] / "build" / "kafka" / hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        _run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal])
        with contextlib.suppress(OSError):  # Another process got there first.
            partial.rename(folder)
    return f"{folder}/*"


class Broker:
    """With `secure`, two more ports speak TLS: one asks for SASL, and one for a certificate."""

    def __init__(self, folder, port=None, secure=False, heap="400m"):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self.process = None
        self._java = ["java", f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", jars()]
        controller = f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.servers}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": PROTOCOLS,
            "log.dirs": self.folder / "data",
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "num.partitions": 4,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
        }
        users = []
        if secure:
            self.secure_servers, self.mutual_servers = (f"127.0.0.1:{free_port()}" for _ in range(2))
            listeners += f",SASL_SSL://{self.secure_servers},SSL://{self.mutual_servers}"
            settings |= self._security()
            users = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"]
        settings |= {"listeners": f"{listeners},CONTROLLER://{controller}", "advertised.listeners": listeners}
        self._settings = self.folder / "server.properties"
        self._settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        storage = ["kafka.tools.StorageTool", "format", "--cluster-id=cmF0aW93YXRjaC1sb2NhbA"]
        _run([*self._java, *storage, "--config", self._settings, *users])

    def _security(self):
        self.ca_file = self.folder / "certificate.pem"
        self.key_store = self.folder / "broker.p12"
        store = ["-keystore", self.key_store, "-storepass", "changeit", "-alias", "broker"]
        names = ["-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1"]
        for action in (
            ["-genkeypair", "-keyalg", "EC", *names],
            ["-exportcert", "-rfc", "-file", self.ca_file],
        ):
            _run(["keytool", *action, *store])
        modules = {
            "scram-sha-512": "scram.ScramLoginModule required",
            "plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}"',
            "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b"',
        }
        return {
            "ssl.keystore.location": self.key_store,
            "ssl.keystore.password": "changeit",
            "ssl.keystore.type": "PKCS12",
            "ssl.truststore.location": self.ca_file,
            "ssl.truststore.type": "PEM",
            "listener.name.ssl.ssl.client.auth": "required",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=127.0.0.1",
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
        } | {
            f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{module};"
            for name, module in modules.items()
        }

    def start(self):
        log = self.folder / "broker.log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", self._settings]
            self.process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The broker did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def running_broker(**options):
    with tempfile.TemporaryDirectory(prefix="ratiowatch-kafka-") as folder:
        broker = Broker(folder, **options)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()


if __name__ == "__main__":
    if missing_tools():
        sys.exit(f"A local broker needs Java 17 and Maven. Not found: {', '.join(missing_tools())}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), running_broker(port=9092, heap="512m") as local:
        print(f"Kafka is ready on {local.servers}. Ctrl-C stops it and deletes its data.", flush=True)
        sys.exit(local.process.wait())
