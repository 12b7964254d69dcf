"""An S3 server on loopback."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

KEY, SECRET = "AKIAREADER", "s3cret-of-the-reader"


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextmanager
def started(folder):
    """Gives the server's address and its log, and does not wait for it to answer."""
    user = {"name": "reader", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    services = [f"{name}.port{kind}" for name in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(services, free_ports(len(services)), strict=True))
    options = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -dir=. -master.volumeSizeLimitMB=10 -s3"
    options += " -s3.config=users.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
    command = ["weed", "server", *options.split(), "-master.peers=none", *(f"-{k}={v}" for k, v in ports.items())]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={"PATH": os.environ["PATH"]})
    try:
        yield f"http://127.0.0.1:{ports['s3.port']}", folder / "log"
    finally:
        server.kill()
        server.wait()
