"""SeaweedFS on loopback, and a proxy before it that misbehaves on request."""

import contextlib
import http.client
import http.server
import json
import os
import socket
import subprocess
import threading
import time

import boto3
import botocore.config
import botocore.exceptions

KEY, SECRET, BUCKET = "tester", "a-secret-of-the-tests", "shared"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def variables(port):
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


class Server:
    def __init__(self, directory):
        self.directory, self.ports = directory, free_ports(8)
        self.port = self.ports[0]
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": KEY, "credentials": keys, "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name="us-east-1",
            config=botocore.config.Config(
                proxies={}, retries={"max_attempts": 0}, max_pool_connections=16
            ),
        )

    def start(self):
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for kind in ("", ".grpc") for part in parts]
        ports = [f"-{name}={port}" for name, port in zip(names, self.ports, strict=True)]
        options = ["-s3.config=s3.json", "-dir=.", "-s3.port.iceberg=0", "-volume.max=100"]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        with open(self.directory / "log", "ab") as log:
            self.process = subprocess.Popen(
                [os.environ.get("PERDURE_WEED", "weed"), "server", "-s3", *local, *options, *ports],
                cwd=self.directory,
                stdout=log,
                stderr=log,
            )
        for _ in range(1200):
            assert self.process.poll() is None, (self.directory / "log").read_text()
            try:
                if not self.client.list_buckets()["Buckets"]:
                    self.client.create_bucket(Bucket=BUCKET)
                self.client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(5000))
                return
            except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                time.sleep(0.1)
        self.kill()
        raise AssertionError((self.directory / "log").read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return {it["Key"]: it["Size"] for page in pages for it in page.get("Contents", [])}


class _Relay(http.server.BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fate = self.server.decide(self.command, self.path)
        if fate == "busy":
            self.send_error(503)
        if fate in ("busy", "lose the request"):
            return
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.to)) as there:
            there.request(self.command, self.path, body, dict(self.headers))
            answer = there.getresponse()
            data = answer.read()
        if fate == "lose the answer":
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "content-length", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if fate == "cut the answer" else data)

    do_GET = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """`decide` sees each request's method and path, and gives its fate, or None."""

    request_queue_size = 128

    def __init__(self, server, decide):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.to, self.decide = server.port, decide
        self.environment = {**os.environ, **variables(self.server_port)}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Clients and the server are killed on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
