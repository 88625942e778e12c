"""`canonry import` and `canonry export`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from harness.bench import Bench
from harness.canonry import binary
from harness.files import slugs, write_lines, write_policy
from harness.sweep import Case, Cost, Timing, command_cost, reading_seconds
from harness.workloads import SITE, Failure

# Each format's rules. In all of them {0} is the old slug, and {1} the rule's number.
HTACCESS = [
    "Redirect 301 /{0}.html /new/{1}/",
    "RewriteRule ^{0}/?$ /new/{1}/ [R=301,L]",
    "RewriteRule ^{0}.php$ /new/{1}/ [R=301,NC,L]",
    "RedirectMatch 301 ^/{0}/(.*)$ /new/{1}/$1",
    "RewriteCond %{{QUERY_STRING}} ^id={1}$\nRewriteRule ^index\\.php$ /new/{1}/? [R=301,L]",
]
NETLIFY = ["/{0} /new/{1}/", "/{0}/* /new/{1}/:splat 301!", "/blog/:year/{0} /new/{1}/ 301!"]
NGINX = [*["/{0} /new/{1}/;"] * 4, "~^/{0}/(\\w+)$ /new/{1}/$1;"]
REDIRECTION = [
    *["/{0}/,/new/{1}/,0,301,url,0,,active"] * 4,
    "^/{0}/(.*),/new/{1}/,1,301,url,0,,active",
]
YOAST = [*["{0},new/{1}/,301,plain"] * 4, "^/{0}/(.*),new/{1}/,301,regex"]
RANK_MATH = [
    f"{{1}},{{0}},{matching},/new/{{1}}/,301,,active,"
    for matching in ("exact", "exact", "start", "contains", "regex")
]
OTHER_FILES = {
    "_redirects": ("", NETLIFY),
    "nginx.map": ("", NGINX),
    "redirection.csv": ("source,target,regex,code,type,hits,title,status", REDIRECTION),
    "yoast.csv": ("Origin,Target,Type,Format", YOAST),
    "rank-math.csv": ("id,source,matching,destination,type,category,status,ignore", RANK_MATH),
}
ROWS = [
    *["/2019/05/{0}.html,/new/{1}/"] * 6,
    "/статьи/{0}/,/new/{1}/",
    "/view.php?type=post&id={1},/new/{1}/",
    "/{0}/*,/new/{1}/*",
    "^/tag/{0}/(.*)$,/new/{1}/$1",
]


def write_rules(file: Path, heading: str, shapes: list[str], count: int) -> Path:
    rules = (shapes[n % len(shapes)].format(slug, n) for n, slug in enumerate(slugs(count)))
    return write_lines(file, [heading, *rules])


def expect_targets(folder: Path, count: int, share: float = 1.0) -> None:
    """Fails unless the last command printed the targets of this share of the rules."""
    pieces = (folder / "stdout").read_text(encoding="utf-8").split("/new/")[1:]
    if (found := len({piece.partition("/")[0] for piece in pieces})) < count * share:
        raise Failure(f"only {found} of {count} rules were carried over")


def apache_seconds(folder: Path, rules: Path) -> float:
    """What `apache2 -t` takes to read the same rules."""
    modules = [
        f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so"
        for name in ("mpm_event", "alias", "rewrite")
    ]
    settings = ["ServerName localhost", "ErrorLog /dev/stderr", f'Include "{rules}"']
    config = write_lines(folder / "apache.conf", modules + settings)
    return command_cost(["apache2", "-t", "-f", config], folder).seconds


def import_htaccess(_bench: Bench, folder: Path, count: int) -> Timing:
    file = write_rules(folder / "htaccess", "RewriteEngine On", HTACCESS, count)
    cost = command_cost([binary(), "import", "--site", SITE, file], folder)
    expect_targets(folder, count)
    return Timing(cost, apache_seconds(folder, file))


def summed(each: Callable[[str], Timing], names: list[str]) -> Timing:
    timings = [each(name) for name in names]
    cost = Cost(
        sum(it.canonry.seconds for it in timings), max(it.canonry.megabytes for it in timings)
    )
    return Timing(cost, sum(it.baseline_seconds for it in timings))


def import_others(_bench: Bench, folder: Path, count: int) -> Timing:
    def one(name: str) -> Timing:
        file = write_rules(folder / name, *OTHER_FILES[name], count)
        cost = command_cost([binary(), "import", file], folder)
        expect_targets(folder, count)
        return Timing(cost, reading_seconds(folder, file))

    return summed(one, list(OTHER_FILES))


def export(_bench: Bench, folder: Path, count: int) -> Timing:
    file = write_rules(folder / "map.csv", "from,to", ROWS, count)
    write_policy(folder, file)

    def one(system: str) -> Timing:
        # Only Apache and nginx can say every row, and all of the policy.
        cost = command_cost([binary(), "export", "--to", *system.split()], folder, None, (0, 1))
        expect_targets(folder, count, share=0.8)
        return Timing(cost, reading_seconds(folder, (folder / "stdout").rename(folder / "result")))

    return summed(one, ["htaccess", "nginx --part http", "netlify", "cloudflare", "redirection"])


CASES = [
    Case("import .htaccess", "rules", 50, 2000, "apache2 -t", import_htaccess),
    Case("import the five other formats", "rules each", 50, 1000, "wc", import_others),
    Case("export to all five systems", "rows", 50, 2000, "wc of the output", export),
]
