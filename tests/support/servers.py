"""Real servers on free loopback ports, each in a temporary folder."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import boto3
import psycopg
import redis
from botocore.config import Config

from tests.support.programs import find, require


def free_ports(number):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


def free_port():
    return free_ports(1)[0]


def until(condition, seconds=120, pause=0.1):
    """The limit only ends a test that would hang; it measures nothing."""
    deadline, problem = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as error:
            problem = error
        time.sleep(pause)
    raise TimeoutError(f"It never came true: {condition}") from problem


class Server:
    user = None
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="ciwatch-server-")), free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_error):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        """Once, before the first start."""

    def start(self):
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, user=self.user
            )
        try:
            until(self.answers)
        except TimeoutError:
            self.stop()
            raise TimeoutError((self.folder / "output").read_text()[-2000:]) from None

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT  # at once, as in a crash

    def __init__(self, *options):
        self.options = options

    def prepare(self):
        self.names = count()
        if self.user:
            shutil.chown(self.folder, self.user)
        command = [
            require("initdb"),
            "-D",
            "data",
            "-U",
            "ciwatch",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, user=self.user)

    def command(self):
        return [require("postgres"), "-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", "", *self.options]

    def url(self, name="postgres"):
        return f"postgres://ciwatch@127.0.0.1:{self.port}/{name}"

    def answers(self):
        with psycopg.connect(self.url()):
            return True

    def new_database(self):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'db{next(self.names)}')}")
        return self.url(name)


class Redis(Server):
    def command(self):
        return [require("redis-server"), "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def answers(self):
        return redis.Redis.from_url(self.url).ping()

    def flush(self):
        redis.Redis.from_url(self.url).flushall()


class S3(Server):
    """SeaweedFS where it is installed, and moto's server otherwise."""

    KEYS = {"S3_KEY": "test-access-key", "S3_SECRET": "test-secret-key"}

    def prepare(self):
        self.names, self.url, (key, secret) = count(), f"http://127.0.0.1:{self.port}", self.KEYS.values()
        config = Config(retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
        self.client = boto3.Session(key, secret).client("s3", "us-east-1", endpoint_url=self.url, config=config)
        owner = {
            "name": "owner",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin", "Write"],
        }
        identities = [owner, {"name": "anonymous", "actions": ["Read", "List"]}]
        (self.folder / "s3.json").write_text(json.dumps({"identities": identities}))

    def command(self):
        if not (weed := find("weed")):
            return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")] + [
            "s3.port.grpc"
        ]
        ports = [f"-{name}={port}" for name, port in zip(names, free_ports(len(names)), strict=True)]
        local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
        small = ["-master.volumeSizeLimitMB=64", "-volume.max=200", "-volume.minFreeSpace=0", "-master.raftHashicorp"]
        return [weed, "server", "-dir=.", "-s3", f"-s3.port={self.port}", "-s3.config=s3.json", *ports, *local, *small]

    def answers(self):
        with suppress(self.client.exceptions.BucketAlreadyExists, self.client.exceptions.BucketAlreadyOwnedByYou):
            self.client.create_bucket(Bucket="ready")
        return self.client.put_object(Bucket="ready", Key="ready", Body=b"ready" * 1000)

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"bucket-{next(self.names)}"), ACL="public-read")
        return name

    def settings(self, bucket):
        return (
            f'bucket = "{bucket}"\nendpoint = "{self.url}"\naccess_key_env = "S3_KEY"\nsecret_key_env = "S3_SECRET"\n'
        )
