"""Starting the daemon on processes of a test's own, and talking to it."""

import http.client
import re
import signal
import socket

from harness import ALLOCBPF, BUILT, PAUSE, TIMEOUT, parse_json, wait_until

# Growth shows within a second, and nothing else happens by the clock.
HASTY = """
watch-interval = 50ms
growth-period = 200ms
growth-size = 512K
interval = 0
save-interval = 0
"""


def start_tenant(lab, name, letters=""):
    link = lab.folder / name
    if not link.exists():
        link.symlink_to(BUILT / "tenant")
    return lab.target(link, letters)


def tell(tenant, letters):
    count = tenant.out.count("done")
    tenant.send(letters + "\n")
    tenant.expect("done", count + 1)


def read_profile(lab, path):
    [process] = lab.read(path)["processes"]
    return process


class Daemon:
    """It watches only processes with one of NAMES."""

    def __init__(self, lab, names, settings="", listen="127.0.0.1:0", env=None, under=(), base=HASTY):
        self.config, self.state = lab.folder / "daemon.ini", lab.folder / "state"
        self.config.write_text(base + settings)
        self.process = lab.start(*under, ALLOCBPF, "daemon", "--config", self.config,
                                 "--state-dir", self.state, "--listen", listen,
                                 *(f"--comm={name}" for name in names), env=env)
        self.address = self.says(r"watching .* HTTP: (.*)")[1]
        self.folder = lab.folder

    def lines(self, pattern):
        return list(re.finditer(f"(?m)^allocbpf: {pattern}.*\n", self.process.err))

    def says(self, pattern, count=1):
        def said():
            ended = self.process.popen.poll() is not None
            enough = len(self.lines(pattern)) >= count
            assert enough or not ended, self.process.err
            return enough

        try:
            wait_until(said, f"line {pattern!r}")
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.process.err}") from None
        return self.lines(pattern)[count - 1]

    def reload(self, settings):
        outcome = "(not )?reloaded"
        count = len(self.lines(outcome))
        self.config.write_text(HASTY + settings)
        self.process.signal(signal.SIGHUP)
        return not self.says(outcome, count + 1)[1]

    def connect(self):
        if self.address.startswith("unix:"):
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(self.folder / self.address[len("unix:"):]))
            connection.settimeout(TIMEOUT)  # only now, or a full backlog would be an error
            return connection
        return socket.create_connection(("127.0.0.1", self.address.rpartition(":")[2]), TIMEOUT)

    def ask(self, path, method="GET", **headers):
        client = http.client.HTTPConnection("localhost")
        client.sock = self.connect()
        client.request(method, path, headers=headers)
        answer = client.getresponse()
        return answer.status, answer.read()

    def get(self, path):
        status, body = self.ask(path)
        assert status == 200, body
        return body.decode()

    def processes(self):
        return {process["pid"]: process for process in parse_json(self.get("/processes"))["processes"]}

    def metrics(self):
        return {name: float(value) for name, value in re.findall(r"(?m)^allocbpf_(.*) (\S+)$",
                                                                 self.get("/metrics"))}

    def wait_for(self, tenant, condition=bool):
        """Until the tenant has been through a tick, and its entry in the list meets CONDITION."""
        def met():
            entry = self.processes().get(tenant.pid)
            return entry and entry["anonymous_bytes"] and condition(entry)

        wait_until(met, f"such entry for pid {tenant.pid}", pause=max(PAUSE, 0.02))

    def profiles(self, occasion="*"):
        return sorted(self.state.glob(f"*Z-{occasion}-*.allocbpf"))
