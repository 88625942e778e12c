"""The guide to moving a site: WordPress 6.8 changes its domain and its permalinks."""

import re
from pathlib import Path

from support import SITE
from support.canonry import Serve, canonry, json_lines
from support.wordpress import version_6_8, wordpress

OLD = "old.example.test"
DATED = "/%year%/%monthnum%/%postname%.html"
POSTS = """
foreach (get_posts(['numberposts' => -1]) as $post) {
    echo wp_make_link_relative(get_permalink($post)), "\\n";
}"""
NEW_PERMALINKS = "$wp_rewrite->set_permalink_structure('/%postname%/'); flush_rewrite_rules();"


def test_every_old_url_reaches_its_post_in_one_hop(serve: Serve, tmp_path: Path) -> None:
    moves, expected = tmp_path / "moves.csv", tmp_path / "expected.csv"
    moves.write_text(
        "from,to,status\n/{year:digits}/{month:digits}/{slug}.html,/{slug}/\n/contest,,410\n"
    )
    with wordpress(f"https://{OLD}", **version_6_8(), WP_LAB_PERMALINKS=DATED) as lab:
        old_paths = lab.php(POSTS).split()
        assert len(old_paths) > 25
        assert all(path.endswith(".html") for path in old_paths)
        config = lab.home / "www" / "wp-config.php"
        config.write_text(config.read_text().replace(f"https://{OLD}", SITE))
        proxy = serve(lab.policy, site={"aliases": [OLD]}, redirect={"maps": [str(moves)]})
        too_early = canonry("probe", "--config", proxy.config, "--sample", "10")
        assert re.search(r"UNSAFE +map", too_early.stdout), too_early.stdout

        lab.php(NEW_PERMALINKS)
        new_paths = lab.php(POSTS).split()
        probed = canonry("probe", "--config", proxy.config, "--sample", "10")
        assert probed.returncode == 0, probed.stdout
        pairs = list(zip(old_paths, new_paths, strict=True))
        expected.write_text("".join(f"https://{OLD}{old},{new}\n" for old, new in pairs))
        checked = canonry("audit", "--config", proxy.config, "--expect", expected)
        assert checked.returncode == 0, checked.stdout + checked.stderr

        for old, new in pairs:
            hops = proxy.visitor().follow(f"http://{OLD}{old}?utm_source=news")
            assert [hop.status for hop in hops] == [301, 200], old
            assert hops[-1].url.lower() == f"{SITE}{new}?utm_source=news"
        assert proxy.visitor().get(f"http://{OLD}/contest/").status == 410

        forgotten = f"{SITE}/archive/new-slug-1/"
        assert proxy.visitor().get(forgotten, {"User-Agent": "Googlebot"}).status == 404
        assert proxy.stop() == 0
    missing = canonry("report", "--config", proxy.config, "--not-found", "--format", "json")
    assert [it["url"] for it in json_lines(missing.stdout)] == [forgotten]
