"""A small shop in the WordPress lab, and the ways in which a plugin can take it out of search."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import SITE
from .wordpress import Lab, version_6_8, wordpress

PRODUCTS = [f"/product/item-{number}/" for number in range(8)]
KNOWN = ["/", "/about/", "/product/", *PRODUCTS, *(f"/post-{n}/" for n in range(20, 26))]
IS_PRODUCT = "str_starts_with($_SERVER['REQUEST_URI'], '/product/item-')"


@dataclass(frozen=True)
class Break:
    name: str
    code: str
    rule: str
    section: str = "/product/"


def on_products(code: str) -> str:
    return f"if ({IS_PRODUCT}) {{ {code} }}"


def canonical(url: str) -> str:
    return on_products(f"add_filter('get_canonical_url', fn ($url) => {url});")


NOINDEX = "add_filter('wp_robots', fn ($robots) => ['noindex' => true] + $robots);"
FATAL = "add_action('init', fn () => no_such_function());"
NOT_FOUND = "add_filter('request', fn () => ['error' => '404']);"
BREAKS = [
    Break("site noindex", NOINDEX, "SITE-NOINDEX", "/"),
    Break("section noindex", on_products(NOINDEX), "NOINDEX-APPEARED"),
    Break(
        "staging host", canonical("str_replace('www.', 'staging.', $url)"), "CANONICAL-OTHER-HOST"
    ),
    Break("home page", canonical("home_url('/')"), "CANONICAL-HOME"),
    Break("another page", canonical("home_url('/about/')"), "CANONICAL-CHANGED"),
    Break(
        "robots.txt",
        """add_filter('robots_txt', fn () => "User-agent: *\\nDisallow: /product/\\n");""",
        "ROBOTS-BLOCKED",
    ),
    Break("section 404", on_products(NOT_FOUND), "PAGE-LOST"),
    Break("section 500", on_products(FATAL), "PAGE-ERROR"),
    Break("site 500", FATAL, "PAGE-ERROR", "/"),
]


@contextmanager
def shop(home_url: str = SITE) -> Iterator[Lab]:
    """WordPress 6.8 with eight pages under /product/."""
    settings = version_6_8() | {"WP_LAB_THEME": "twentytwentyone"}
    with wordpress(home_url, **settings) as lab:
        lab.php("""
            $page = ['post_type' => 'page', 'post_status' => 'publish'];
            $parent = wp_insert_post($page + ['post_title' => 'Product']);
            foreach (range(0, 7) as $n) {
                $text = ['post_title' => "Item $n", 'post_content' => "All about item $n."];
                wp_insert_post($page + $text + ['post_parent' => $parent]);
            }""")
        yield lab


@contextmanager
def must_use_plugin(lab: Lab, code: str) -> Iterator[None]:
    file = lab.content / "mu-plugins" / "shop-tweaks.php"
    file.write_text(f"<?php\n{code}\n")
    try:
        yield
    finally:
        file.unlink()
