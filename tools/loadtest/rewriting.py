"""Shows what html.rewrite costs beside nginx's sub_filter, and its memory on a 50 MB sitemap."""

from __future__ import annotations

import argparse
import gzip
import sys
from contextlib import closing

from harness import measure, options, peers
from harness.bench import Bench, new_bench
from harness.canonry import Canonry
from harness.results import print_table
from harness.workloads import OLD_SITE, REWRITTEN, SITE, Failure, Workload

SITEMAPS = [
    Workload("sitemap, verify", "/sitemap.xml"),
    Workload("sitemap, rewrite", "/sitemap.xml", rewrite=True),
    Workload("sitemap.gz, rewrite", "/sitemap.xml.gz", rewrite=True),
]
SITEMAP_BYTES = 50_000_000
# Up to 16 MiB of a sitemap's URLs are kept, to be judged.
LIMIT_KB = 25_000


def sitemap() -> bytes:
    """The 50,000 entries that the protocol allows, with enough alternates to fill 50 MB."""

    def entry(number: int) -> str:
        url = f"{OLD_SITE}/products/an-article-of-the-shop-{number:05}/"
        links = "".join(
            f'<xhtml:link rel="alternate" hreflang="{code}" href="{url}{code}/"/>'
            for code in ("de", "en", "es", "fr", "it", "nl", "pl", "pt")
        )
        return f"<url><loc>{url}</loc>{links}</url>\n".ljust(SITEMAP_BYTES // 50_000)

    start = '<?xml version="1.0"?>\n<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml">\n'
    return (start + "".join(map(entry, range(50_000))) + "</urlset>\n").encode()


def extra_memory_kb(bench: Bench, workload: Workload, original: bytes) -> int:
    with (
        bench.proxy(workload, Canonry()) as (setup, pid),
        closing(measure.connect(setup)) as connection,
    ):
        idle = measure.memory_kb(pid, "VmRSS")
        connection.request("GET", workload.path, headers=workload.headers)
        body = connection.getresponse().read()
        if workload.path.endswith(".gz"):
            body = gzip.decompress(body)
        if body != workload.expected(original):
            raise Failure(f"{workload.name}: the body is not the origin's with {SITE} in it")
        extra, cpu = measure.memory_kb(pid, "VmHWM") - idle, measure.cpu_seconds(pid)
    print(f"{workload.name:<22}{extra:>10}{cpu:>8.2f}", flush=True)
    return extra


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/loadtest/run rewriting", description=__doc__)
    options.add_rounds(parser)
    args = parser.parse_args()

    with new_bench(REWRITTEN) as bench:
        for page in REWRITTEN:
            results = bench.race(
                {"nginx": (page, peers.PEERS["nginx"]), "canonry": (page, Canonry())},
                args.seconds,
                args.rounds,
            )
            print_table(page, results)
            if any(result.error for result in results.values()):
                return 1
            print(f"  canonry ÷ nginx: {results['canonry'].cost / results['nginx'].cost:.2f}\n")

        original = sitemap()
        (bench.root / "sitemap.xml").write_bytes(original)
        (bench.root / "sitemap.xml.gz").write_bytes(gzip.compress(original, 1))
        print(f"{'50 MB':<22}{'extra KB':>10}{'CPU s':>8}")
        highest = max(extra_memory_kb(bench, workload, original) for workload in SITEMAPS)
    if highest > LIMIT_KB:
        sys.exit(f"a sitemap took over {LIMIT_KB} KB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
