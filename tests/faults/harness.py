"""A running server, and what can be seen of it and done to it from outside."""

import contextlib
import ctypes
import fcntl
import mmap
import os
import resource
import select
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from peer import CONVERSATIONS, PATIENCE, Peer, request

BIN = Path(sys.argv.pop(1)).resolve()
MIB = 1 << 20
# A sanitizer's allocator needs terabytes of addresses, and holds on to what is freed.
SANITIZED = any(mark in (BIN / "fault_subject").read_bytes() for mark in (b"__asan_", b"__tsan_"))


def eventually(condition, what="the condition"):
    limit = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < limit, f"never true: {what}"
        time.sleep(0.002)


class Controls(ctypes.Structure):
    """As in failing_calls.hpp."""

    _fields_ = [
        (name, ctypes.c_long)
        for name in "allocations_to_pass allocations_to_fail accepts_to_fail accept_error stalled".split()
    ]


class Process:
    def __init__(self, pid):
        self.pid = pid

    def proc(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def state(self):
        return self.proc("stat").rsplit(") ", 1)[1][0]

    def cpu_seconds(self):
        """Of the loop's thread."""
        return int(self.proc("schedstat").split()[0]) / 1e9

    def memory(self, field):
        return int(self.proc("status").split(field + ":")[1].split()[0]) << 10

    def descriptors(self):
        found = {}
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found[int(link.name)] = os.readlink(link)
        return found

    def sockets(self):
        return sum(name.startswith("socket:") for name in self.descriptors().values())

    def workers(self):
        found = subprocess.run(["pgrep", "-P", str(self.pid)], stdout=subprocess.PIPE)
        return [Process(int(pid)) for pid in found.stdout.split()]

    def signal(self, signo):
        os.kill(self.pid, signo)

    def limit(self, kind, value):
        """Returns the limit that it replaces."""
        return resource.prlimit(self.pid, kind, (value, resource.prlimit(self.pid, kind)[1]))[0]

    def cap_memory(self, more):
        if not SANITIZED:
            self.limit(resource.RLIMIT_AS, self.memory("VmSize") + more)

    @contextlib.contextmanager
    def stopped(self):
        self.signal(signal.SIGSTOP)
        eventually(lambda: self.state() == "T")
        yield
        self.signal(signal.SIGCONT)

    def comes_to_rest(self):
        """A loop that spins is never asleep, however little CPU the machine gives it."""

        def rests():
            before = self.cpu_seconds()
            time.sleep(0.02)
            return self.state() == "S" and self.cpu_seconds() - before < 0.002

        eventually(rests, "the loop sleeps")


class FaultTest(unittest.TestCase):
    def setUp(self):
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.tls = None

    def launch(self, program, *flags, **streams):
        log = self.enterContext(open("log", "wb"))
        # With one arena, a cap on addresses is a cap on the heap.
        environment = {**os.environ, "MALLOC_ARENA_MAX": "1", "NOTIFY_SOCKET": ""}
        streams = {"stdout": subprocess.PIPE, "stderr": log, **streams}
        self.child = subprocess.Popen([BIN / program, *flags], env=environment, **streams)
        self.enterContext(self.child)
        self.addCleanup(self.child.kill)
        self.server = Process(self.child.pid)

    def start(self, *flags, tls=False, **streams):
        """Runs fault_subject."""
        with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
            file.truncate(ctypes.sizeof(Controls))
            self.controls = Controls.from_buffer(mmap.mmap(file.fileno(), 0))
        self.tls = None
        if tls:
            command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout -"
            pem = subprocess.run(command.split(), capture_output=True, check=True).stdout
            Path("server.pem").write_bytes(pem)
            self.tls = ssl.create_default_context(cafile="server.pem")
            flags += ("--tls-certificate", "server.pem")
        self.launch("fault_subject", "--controls", file.name, *flags, **streams)
        ports = self.child.stdout.readline().split()[1:]
        self.addresses = {
            service: ("127.0.0.1", int(port))
            for service, port in zip(("bytes", "lines", "relay", "flood"), ports, strict=True)
        }
        self.hear_address()
        if "--workers" not in flags:
            self.server.comes_to_rest()
            self.idle_sockets = self.server.sockets()

    def start_for_a_cap(self, *flags, **options):
        """A noisy machine's stalls would have the watchdog fill the memory with symbols."""
        self.start("--unwatched", *flags, **options)

    def hear_address(self):
        name = self.child.stdout.readline().decode().split()[-1]
        host, _, port = name.partition(":")
        self.addresses["http"] = (host, int(port)) if port else name

    def log(self):
        return Path("log").read_text()

    def connect(self, service="http", handshake=True):
        address = self.addresses[service]
        raw = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        peer = Peer(raw)
        self.addCleanup(peer.close)
        peer.call(raw.connect, address)
        if self.tls and handshake:
            peer.start_tls(self.tls)
        return peer

    def get(self, path):
        with self.connect() as peer:
            peer.send(request(path))
            return peer.reply()[1]

    def converse(self, name):
        service, steps = CONVERSATIONS[name]
        with self.connect(service) as peer:
            peer.follow(steps)

    @contextlib.contextmanager
    def bystanders(self):
        """A conversation of each kind is in the middle of a message meanwhile, and then goes on."""
        waiting = []
        for service, (first, (data, reply), *rest) in CONVERSATIONS.values():
            peer = self.connect(service)
            peer.follow([first])
            peer.send(data[:-5])
            waiting.append((peer, [(data[-5:], reply), *rest]))
        self.server.comes_to_rest()
        usual, self.idle_sockets = self.idle_sockets, self.server.sockets()
        yield
        for peer, steps in waiting:
            with peer:
                peer.follow(steps)
        self.idle_sockets = usual

    def jam(self, peer, piece):
        """Sends until the server, which is asleep, takes no more."""
        for _ in range(256 * MIB // len(piece)):
            if not select.select([], [peer.socket], [], 0.02)[1]:
                self.server.comes_to_rest()
                if not select.select([], [peer.socket], [], 0)[1]:
                    return
            peer.send(piece)
        self.fail("the server never pushed back")

    def lets_go(self):
        """Waits for the server to close every connection."""

        def has_none():
            self.assertIsNone(self.child.poll(), self.log())
            return self.server.sockets() == self.idle_sockets

        eventually(has_none, "every connection is closed")

    def recovers(self, quietly=True):
        """It holds nothing, sleeps, serves, and ends cleanly."""
        self.lets_go()
        self.server.comes_to_rest()
        for name in CONVERSATIONS:
            self.converse(name)
        self.stop()
        if quietly:
            self.assertNotIn("[error]", self.log())

    def stop(self):
        self.child.terminate()
        self.assertEqual(self.child.wait(PATIENCE), 0, self.log())

    def full_pipe(self):
        """Its two ends. Writes to the second block."""
        reader, writer = os.pipe()
        os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
        return self.enterContext(open(reader, "rb", 0)), self.enterContext(open(writer, "wb", 0))
