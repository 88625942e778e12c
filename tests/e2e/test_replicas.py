"""Two replicas behind a real HAProxy, configured as deploy/haproxy/haproxy.cfg."""

from pathlib import Path

from support import LOOPBACK, ROOT, SITE
from support.canonry import Proxy, Serve, canonry, json_lines
from support.certificates import Authority
from support.load import Load, Outcome, home_page
from support.nginx import StaticOrigin
from support.process import Process, free_port
from support.visitor import Visitor

SHIPPED = ROOT / "deploy" / "haproxy" / "haproxy.cfg"


def test_restarts_in_turn_fail_no_request_and_findings_merge(
    serve: Serve, origin: StaticOrigin, authority: Authority, tmp_path: Path
) -> None:
    def address() -> str:
        return f"{LOOPBACK}:{free_port()}"

    databases = [tmp_path / "a.db", tmp_path / "b.db"]
    replicas: list[Proxy] = [
        serve(
            origin.policy,
            server={"listen": [address()]},
            admin={"listen": address()},
            findings={"database": str(database)},
        )
        for database in databases
    ]

    port, tls_port, pem = free_port(), free_port(), tmp_path / "site.pem"
    pem.write_text(authority.cert_file.read_text() + authority.key_file.read_text())
    config = SHIPPED.read_text()
    for shipped, ours in {
        "bind :80": f"bind {LOOPBACK}:{port}",
        "bind :443": f"bind {LOOPBACK}:{tls_port}",
        "/etc/haproxy/site.pem": str(pem),
        "inter 1s": "inter 100ms",
        "127.0.0.1:8001 check port 9091": "{}:{http} check port {admin}".format(
            LOOPBACK, **replicas[0].ports
        ),
        "127.0.0.1:8002 check port 9092": "{}:{http} check port {admin}".format(
            LOOPBACK, **replicas[1].ports
        ),
    }.items():
        assert shipped in config
        config = config.replace(shipped, ours)
    (tmp_path / "haproxy.cfg").write_text(config)

    def request(visitor: Visitor) -> Outcome:
        """A POST too, since no balancer may retry one that it has sent."""
        posted = visitor.submit(f"{SITE}/form", {"field": "value"}).status
        return home_page(visitor) if posted == 200 else f"POST {posted}"

    for name, replica in zip("ab", replicas, strict=True):
        for page in (name, "both"):
            with replica.visitor() as visitor:
                assert visitor.get(f"{SITE}/broken/{page}").status == 200

    with Process(["haproxy", "-db", "-f", "haproxy.cfg"], tmp_path) as haproxy:
        haproxy.wait_for_port(tls_port)
        with Load(lambda: Visitor(port, tls_port, authority.ca_file), request) as load:
            for turn in (0, 1) * 3:
                assert replicas[turn].stop() == 0
                load.let_pass(50)
                replicas[turn] = back = serve(replicas[turn].policy)
                back.wait_until(back.access_log, "HAProxy to use it again")
                load.let_pass(50)
        assert not load.failures

    assert [replica.stop() for replica in replicas] == [0, 0]
    flags = [f"--database={database}" for database in databases]
    report = canonry("report", "--config", replicas[0].config, "--format=json", *flags)
    assert report.returncode == 1, report.stderr
    counts = [
        (row["page"].removeprefix(f"{SITE}/broken/"), row["count"])
        for row in json_lines(report.stdout)
        if row["rule"] == "META-OUTSIDE-HEAD"
    ]
    assert sorted(counts) == [("a", 1), ("b", 1), ("both", 2)]
