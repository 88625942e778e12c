"""For any URL, an imported map answers as Apache does, or leaves it alone and names the rule."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from support import LOOPBACK
from support.apache import apache_sites
from support.canonry import Serve, canonry
from support.htaccess import FILES, Generator
from support.visitor import Visitor

SITES = 500
URLS_A_SITE = 40
MAX_HOPS = 8
GONE = 410

# A status and a location.
Move = tuple[int, str | None]


@dataclass(frozen=True)
class Site:
    host: str
    htaccess: str
    urls: list[str]
    table: str
    notes: str

    def names(self, move: Move) -> bool:
        """Whether a note is about the rule that gave this answer, or one that leads to it."""
        lines = re.findall(r":(\d+): (?:not|partly) carried over", self.notes)
        lines += re.findall(r"line (\d+) may (?:then redirect|change its target)", self.notes)
        if line := re.search(r"/to-(\d+)", move[1] or ""):
            return line[1] in lines
        rules = [self.htaccess.splitlines()[int(it) - 1] for it in lines]
        return any("[G" in rule for rule in rules) or "no flag L" in self.notes


def import_site(seed: int, home: Path) -> Site:
    host = f"site-{seed}.example.test"
    generator = Generator(seed, host)
    htaccess, file = generator.file(), home / f"{seed}.htaccess"
    file.write_text(htaccess)
    run = canonry("import", file, *(["--site", f"http://{host}"] if seed % 2 else []))
    assert run.returncode == int("carried over" in run.stderr), htaccess + run.stderr
    return Site(host, htaccess, generator.urls(URLS_A_SITE), run.stdout, run.stderr)


def move(visitor: Visitor, url: str) -> Move | None:
    answer = visitor.get(url)
    if answer.location is None:
        return (GONE, None) if answer.status == GONE else None
    # Apache doubles a slash where a capture brings its own.
    return answer.status, re.sub("(?<!:)//+", "/", answer.location)


def chain(visitor: Visitor, url: str, host: str) -> list[Move]:
    moves: list[Move] = []
    while url.startswith(f"http://{host}/") and len(moves) < MAX_HOPS:
        if (found := move(visitor, url)) is None:
            break
        moves.append(found)
        url = found[1] or ""
    return moves


def in_one_hop(moves: list[Move]) -> Move:
    """A map's answer is temporary if any step was."""
    status, location = moves[-1]
    temporary = [it for it, _ in moves if it in (302, 303, 307)]
    return (status, None) if status == GONE else ((temporary or [moves[0][0]])[0], location)


def judge(site: Site, ours: Move | None, theirs: list[Move]) -> str:
    if ours is None and not theirs:
        return "stays"
    # A map follows the chain until it ends, or comes to a rule that is named.
    steps = range(len(theirs), 0, -1)
    taken = next((it for it in steps if ours == in_one_hop(theirs[:it])), 0) if ours else 0
    if ours and not taken:
        return "wrong"
    if taken == len(theirs):
        return "carried over"
    is_loop = len(theirs) == MAX_HOPS
    return "named" if is_loop or site.names(theirs[taken]) else "wrong"


def test_generated_files_have_no_unnamed_difference(serve: Serve, tmp_path: Path) -> None:
    sites = [import_site(seed, tmp_path) for seed in range(SITES)]
    verdicts, faults = Counter[str](), {}
    with (
        apache_sites({it.host: FILES | {".htaccess": it.htaccess} for it in sites}) as before,
        # The origin has the same files but no rules, so every redirect is canonry's own.
        apache_sites({"origin.test": FILES}) as origin,
    ):
        for site in sites:
            (tmp_path / f"{site.host}.csv").write_text(site.table)
            policy = {
                "site": {"url": f"http://{site.host}"},
                "origin": {"url": f"http://{LOOPBACK}:{origin}", "idle_timeout": "0s"},
                "redirect": {"maps": [f"{site.host}.csv"], "maps_ignore_case": True},
                "html": {"mode": "off"},
            }
            (tmp_path / f"{site.host}.toml").write_text(tomli_w.dumps(policy))
        proxy = serve({"include": [f"{tmp_path}/*.toml"]})
        for site in sites:
            with Visitor(before) as apache, proxy.visitor() as visitor:
                for url in site.urls:
                    ours, theirs = move(visitor, url), chain(apache, url, site.host)
                    verdict = judge(site, ours, theirs)
                    verdicts[verdict] += 1
                    if verdict == "wrong":
                        story = f"{url}\ncanonry: {ours}\nApache: {theirs}\n"
                        faults[site.host] = story + site.htaccess + site.table + site.notes
    print(verdicts)
    assert not faults, f"{len(faults)} files differ:\n" + "\n".join(
        sorted(faults.values(), key=len)[:10]
    )
    assert verdicts["carried over"] > SITES * URLS_A_SITE / 10
    assert verdicts["carried over"] > 2 * verdicts["named"]
