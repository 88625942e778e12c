"""Prometheus's own tool reads /metrics, and the shipped alerts name only what is there."""

import re
import subprocess

from support import ROOT
from support.canonry import Serve
from support.certificates import Authority
from support.nginx import StaticOrigin


def test_promtool_accepts_the_metrics_and_the_alerts_find_their_series(
    serve: Serve, origin: StaticOrigin, authority: Authority
) -> None:
    metrics = serve(origin.policy, **authority.tables).metrics()
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True
    )
    # promtool reads the older text format, in which a counter's HELP line ends in _total too.
    assert [line for line in lint.stderr.splitlines() if "_total no help text" not in line] == []

    alerts = (ROOT / "deploy" / "prometheus" / "alerts.yml").read_text()
    selectors = re.findall(r'(canonry_\w+)(?:\{(\w+)=~?"(.*?)")?', alerts)
    assert len(selectors) > 10
    for name, label, values in selectors:
        for value in values.split("|"):
            series = f'{name}{{{label}="{value}"}}' if label else name
            assert re.search(rf"^{re.escape(series)}[ {{]", metrics, re.MULTILINE), series
