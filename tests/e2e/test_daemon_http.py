"""The daemon's HTTP interface, with its real readers, and what is shipped for them."""

import base64
import contextlib
import json
import re
import resource
import shutil
import socket
import urllib.request
from pathlib import Path

import yaml
from daemons import Daemon, start_tenant, tell
from harness import ALLOCBPF, MIB, ROOT, own_name, wait_until
from pprofs import Pprof

PACKAGING = ROOT / "packaging"
GO_MEASURES = ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"]
TOKEN = "0123456789abcdef+/=="


def forcing(name):
    return f"max-overhead = 100000\n[rule]\ncomm = {name}\nheap = always\n"


def pprof(lab, daemon, query, *flags):
    return lab.run("go", "tool", "pprof", "-symbolize=none", *flags,
                   f"http://{daemon.address}/debug/pprof/heap{query}",
                   env={"PPROF_TMPDIR": str(lab.folder), "NO_PROXY": "127.0.0.1"})


def test_pprof_and_a_browser_get_the_stacks(lab):
    probed, plain = own_name(), own_name()
    leaker, mapper = start_tenant(lab, probed), start_tenant(lab, plain)
    daemon = Daemon(lab, [probed, plain], forcing(probed))
    tell(leaker, "ml")
    tell(mapper, "m")
    daemon.wait_for(leaker, lambda entry: entry["heap_live_bytes"])
    tell(leaker, "q")
    held = daemon.processes()[leaker.pid]["heap_live_bytes"]
    assert re.search(rf"(?m)^ *{held}B .* leak_a_block$",
                     pprof(lab, daemon, f"?pid={leaker.pid}&gc=1", "-top", "-unit=B"))
    assert re.search(rf" {3 * MIB}B .* map_a_region\n",
                     pprof(lab, daemon, f"?pid={mapper.pid}", "-top", "-unit=B"))
    assert probed in pprof(lab, daemon, "", "-tags")
    tags = pprof(lab, daemon, "?view=pages", "-tags")
    assert all(str(label) in tags for label in (probed, plain, leaker.pid, mapper.pid))

    assert daemon.get("/report").lower().startswith("<!doctype html>")
    assert "leak_a_block" in daemon.get(f"/report?pid={leaker.pid}")
    assert "leak_a_block" not in daemon.get(f"/report?pid={mapper.pid}")
    assert daemon.ask(f"/debug/pprof/heap?pid={mapper.pid}&view=heap")[0] == 404


def keep(lab, body):
    path = lab.folder / f"scrape{len(lab.processes)}.pb.gz"
    path.write_bytes(body)
    return Pprof(lab, path)


def scrape(lab, daemon, path):
    status, body = daemon.ask(f"/debug/pprof/{path}")
    assert status == 200, body
    return keep(lab, body)


def start_scraped(lab):
    """A process with two plugins whose code is at the same offsets, and a daemon that probes it."""
    name = own_name()
    for plugin in ("first", "other"):
        lab.compile("scraped.c", "-shared", "-fPIC", f"-DPLUGIN={plugin}", name=f"{plugin}.so")
    target = lab.target(lab.compile("scraped.c", name=name), "./first.so", "./other.so")
    daemon = Daemon(lab, [name], forcing(name), listen="unix:http.sock")
    daemon.wait_for(target, lambda entry: entry["heap_probes"] == "on")
    return name, target, daemon


def test_collectors_get_what_go_would_give_them(lab):
    name, target, daemon = start_scraped(lab)
    tell(target, "011m")
    for route, default in (("allocs", "alloc_space"), ("heap", "inuse_space")):
        for view in ("heap", "pages"):
            profile = scrape(lab, daemon, f"{route}?view={view}")
            assert profile.measures == GO_MEASURES and f"{default}/bytes[dflt]" in profile.text
            assert "Duration" not in profile.head and profile.samples
            # -raw prints labels that are strings on one line, and those that are numbers on another.
            labels = rf"pid:\[{target.pid}] process:\[{name}] .*view:\[{view}]"
            assert all(re.fullmatch(labels, sample["labels"].strip()) for sample in profile.samples)
    assert profile.sum("inuse_space/bytes", "map_and_touch") == 4 * MIB
    resident = scrape(lab, daemon, "allocs?view=pages&resident=1")
    assert resident.measures == GO_MEASURES[:3] + ["resident_space/bytes"]
    assert resident.sum("resident_space/bytes", "map_and_touch") == MIB

    earlier = scrape(lab, daemon, "allocs").by_addresses("alloc_objects/count")
    tell(target, "00001")
    later = scrape(lab, daemon, "allocs").by_addresses("alloc_objects/count")
    assert sorted(earlier.values()) == [1, 2] and sorted((later - earlier).values()) == [1, 4]

    for query, status in {"gc=1&debug=0": 200, "second=1": 400, "debug=1": 400, "seconds=0": 400,
                          "seconds=-1": 400, "seconds=0.5": 400, "seconds=99999999999": 400,
                          "resident=1": 400, "seconds=1&pid=1": 404}.items():
        assert daemon.ask(f"/debug/pprof/allocs?{query}")[0] == status, query
    assert daemon.ask("/report?seconds=1")[0] == 400
    assert daemon.ask("/report?fresh=1")[0] == daemon.ask("/metrics?module=all")[0] == 200


def begin_asking(daemon, path):
    """Returns once the daemon has the request: it takes them in turn."""
    connection = daemon.connect()
    connection.sendall(f"GET /debug/pprof/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    daemon.get("/")
    return connection


def test_seconds_gives_the_changes_and_holds_up_nobody(lab):
    _, target, daemon = start_scraped(lab)
    tell(target, "000m")
    waiting = [begin_asking(daemon, path) for path in ("heap?seconds=3", "allocs?seconds=3&view=pages")]
    tell(target, "ff11111m")
    heap, pages = (keep(lab, rest_of(connection).partition(b"\r\n\r\n")[2]) for connection in waiting)
    assert [heap.sum(measure, "first") for measure in GO_MEASURES] == [0, 0, -2, -2000]
    assert [heap.sum(measure, "other") for measure in GO_MEASURES] == [5, 5000, 5, 5000]
    assert len(heap.samples) == 2 and float(re.search(r"Duration: ([\d.]+)", heap.head)[1]) >= 3
    assert [pages.sum(measure, "map_and_touch") for measure in GO_MEASURES] == [1, 4 * MIB, 1, 4 * MIB]

    waiting = [begin_asking(daemon, "heap?seconds=3600") for _ in range(16)]
    assert daemon.ask("/debug/pprof/heap?seconds=1")[0] == 503 and daemon.processes()
    waiting.pop().close()
    assert not scrape(lab, daemon, "heap?seconds=1").samples
    daemon.process.interrupt()
    assert all(b"The daemon is stopping." in rest_of(connection) for connection in waiting)


def test_metrics_are_valid_and_bounded_whatever_processes_are_called(lab):
    names = [own_name() + '"\\\n\x1b'] + [own_name() for _ in range(3)]
    tenants = [start_tenant(lab, name) for name in names + names[:1]]
    daemon = Daemon(lab, names, "max-series = 2\nmax-probed = 0")
    tell(tenants[0], "l")
    daemon.wait_for(tenants[0], lambda entry: entry["growing"])
    check = lab.start("promtool", "check", "metrics")
    check.send(daemon.get("/metrics"))
    check.popen.stdin.close()
    assert check.wait() == 0, check.out + check.err
    counts = {name: value for name, value in daemon.metrics().items() if name.startswith("processes{")}
    assert list(counts.values()) == [2, 1, 2]
    assert names[0][:11] + r'\"\\\\x0a\\x1b"' in list(counts)[0] and '"[other]"' in list(counts)[2]
    assert "\x1b" not in daemon.process.err


def test_prometheus_scrapes_it_with_the_shipped_files(lab):
    name = own_name()
    start_tenant(lab, name, "l")
    daemon = Daemon(lab, [name], "max-probed = 0")
    lab.run("promtool", "check", "config", PACKAGING / "prometheus.yml")
    lab.run("promtool", "test", "rules", ROOT / "tests/daemon/alerts.yml")
    alerts = Path(shutil.copy(PACKAGING / "alerts.yml", lab.folder))
    served = {series.partition("{")[0] for series in daemon.metrics()}
    assert set(re.findall(r"allocbpf_(\w+)", alerts.read_text())) <= served

    config = yaml.safe_load((PACKAGING / "prometheus.yml").read_text())
    config["global"] = {"evaluation_interval": "200ms"}
    config["scrape_configs"][0].update(
        scrape_interval="1s", scrape_timeout="1s", static_configs=[{"targets": [daemon.address]}])
    (lab.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    server = lab.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
                       "--web.listen-address=127.0.0.1:0")
    wait_until(lambda: "Server is ready" in server.err and "Listening on" in server.err, "Prometheus")
    address = re.search(r'"Listening on" address=(\S+)', server.err)[1]

    def is_pending():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{address}/api/v1/alerts") as answer:
            labels = [alert["labels"] for alert in json.load(answer)["data"]["alerts"]]
        return ("ProcessKeepsGrowing", name) in [(each["alertname"], each.get("process")) for each in labels]

    wait_until(is_pending, "alert", pause=0.1)


def test_tcp_checks_the_host_and_the_token_and_changes_nothing(lab):
    (lab.folder / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    daemon = Daemon(lab, [own_name()], "allow-host = node7.test")
    for host, status in {"localhost:1": 200, daemon.address: 200, "[::1]:9": 200, "NODE7.test": 200,
                         "other.test": 403, "127.0.0.1.other.test": 403, "": 403,
                         "localhost:1@other.test": 403, "[::1]other.test": 403}.items():
        assert daemon.ask("/metrics", Host=host)[0] == status, host
    for path, status in {"/": 200, "/metrics/": 404, "/report?pid=1": 404, "/report?pid=x": 400,
                         "/report?view=all": 400, "/report?pid": 400, "/debug/pprof/heap": 200}.items():
        assert daemon.ask(path)[0] == status, path
    assert daemon.ask("/metrics", "POST")[0] == daemon.ask("/metrics", "DELETE")[0] == 405
    assert daemon.ask("/metrics", "HEAD") == (200, b"")

    assert daemon.reload("token-file = token")
    basic = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for credentials, status in {"": 401, "Bearer ": 401, f"Bearer {TOKEN[:-1]}": 401, f"Bearer {TOKEN}x": 401,
                                "Basic !": 401, f"Bearer {TOKEN}": 200, basic: 200}.items():
        assert daemon.ask("/processes", Authorization=credentials)[0] == status, credentials


def test_off_loopback_a_token_is_needed(lab):
    """In a network of its own, so that nothing could reach it even so."""
    daemon = lab.start("unshare", "--net", ALLOCBPF, "daemon", "--config", "/dev/null", "--comm", own_name(),
                       "--state-dir", "state", "--listen", "0.0.0.0:9464")
    assert daemon.wait() == 2 and "needs a token" in daemon.err and "token-file" in daemon.err


def rest_of(connection):
    with connection, contextlib.suppress(ConnectionError):
        return connection.makefile("rb").read()
    return b""


def is_served(daemon, query=b"", headers=b"", body=b"", method=b"GET"):
    connection = daemon.connect()
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"%s /metrics?q=%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n%s"
                           % (method, query, headers, body))
    return rest_of(connection).startswith(b"HTTP/1.1 200")


def test_slow_many_and_oversized_clients_are_cut_off_and_cost_no_events(lab):
    name = own_name()
    leaker = start_tenant(lab, name)
    daemon = Daemon(lab, [name], forcing(name), listen="unix:run/http.sock")
    assert (lab.folder / "run/http.sock").stat().st_mode & 0o777 == 0o600
    tell(leaker, "l")
    descriptors = daemon.metrics()["own_descriptors"]
    for size in (7000, 9000, MIB):  # the limit is 8 KiB
        assert is_served(daemon, query=b"x" * size) == (size == 7000)
        assert is_served(daemon, headers=b"X: yyyyyyyyyyyyyyy\r\n" * (size // 18)) == (size == 7000)
    assert not is_served(daemon, headers=b"Content-Length: 99999999\r\n", body=b"x" * MIB, method=b"POST")

    stalled = [daemon.connect() for _ in range(200)]
    assert daemon.metrics()["own_descriptors"] <= descriptors + 40

    def is_cut_off():
        try:
            return not dripping.send(b"x")
        except ConnectionError:
            return True

    with daemon.connect() as dripping:
        wait_until(is_cut_off, "end of a slow request", pause=0.2)
    assert not any(rest_of(connection) for connection in stalled)
    metrics = daemon.metrics()
    assert metrics["http_dropped_clients_total"] >= 201 and metrics['lost_total{reason="events"}'] == 0
    assert daemon.processes()[leaker.pid]["heap_live_bytes"]
    daemon.process.interrupt()


def test_a_client_that_has_closed_its_side_gets_the_whole_answer(lab):
    daemon = Daemon(lab, [own_name()], listen="unix:http.sock")
    connection = daemon.connect()
    connection.sendall(b"GET /report HTTP/1.1\r\nHost: localhost\r\n\r\n")
    connection.shutdown(socket.SHUT_WR)
    head, _, body = rest_of(connection).partition(b"\r\n\r\n")
    assert f"Content-Length: {len(body)}".encode() in head.split(b"\r\n")


def test_with_no_descriptor_left_clients_wait_and_the_log_says_so_once(lab):
    daemon = Daemon(lab, [own_name()])
    soft, hard = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, hard))
    connection = daemon.connect()
    connection.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
    wait_until(lambda: "Too many open files" in daemon.process.err, "complaint")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (soft, hard))
    assert b"/metrics" in rest_of(connection) and daemon.process.err.count("Too many open files") == 1


def test_the_daemonset_has_a_configuration_that_the_daemon_takes(lab):
    config_map, daemon_set = yaml.safe_load_all((PACKAGING / "daemonset.yml").read_text())
    [container] = daemon_set["spec"]["template"]["spec"]["containers"]
    (lab.folder / "token").write_text(TOKEN)
    settings = config_map["data"]["daemon.ini"]
    (lab.folder / "daemon.ini").write_text(settings.replace("/etc/allocbpf/secret/", ""))
    daemon = lab.start("unshare", "--net", ALLOCBPF, "daemon", "--config", "daemon.ini", "--comm", own_name(),
                       "--state-dir", "state")
    daemon.expect("allocbpf: watching", stream="err")
    assert f"HTTP: 0.0.0.0:{container['ports'][0]['containerPort']}\n" in daemon.err
