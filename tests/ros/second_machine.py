"""A second network namespace, joined to this one by a cable. The ends are named `robot` and `server`."""

import json
import subprocess
from contextlib import contextmanager

from duskloc_ros.harness import wait_for


def ip(command, on=()):
    return subprocess.run([*on, "ip", *command.split()], check=True, capture_output=True, text=True).stdout


def bytes_sent():
    return json.loads(ip("-json -stats link show robot"))[0]["stats64"]["tx"]["bytes"]


@contextmanager
def second_machine():
    """Gives a command prefix that runs a program there. The two share no memory."""
    command = ["unshare", "--net", "--mount", "sh", "-c", "mount -t tmpfs tmpfs /dev/shm && echo ready && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        there = ["nsenter", "--target", str(holder.pid), "--net", "--mount"]
        ip(f"link add robot type veth peer name server netns {holder.pid}")
        for name, address, on in (("robot", "192.0.2.1", ()), ("server", "192.0.2.2", there)):
            ip(f"address add {address}/24 dev {name}", on)
            ip(f"link set {name} up", on)
        ip("link set lo up", there)
        wait_for(lambda: "state UP" in ip("link show robot") and "state UP" in ip("link show server", there))
        yield there
