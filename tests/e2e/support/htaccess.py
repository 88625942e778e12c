"""Generates .htaccess files, and URLs that their rules are likely to match."""

from random import Random

WORDPRESS = r"""
# BEGIN WordPress
<IfModule mod_rewrite.c>
RewriteEngine On
RewriteRule .* - [E=HTTP_AUTHORIZATION:%{HTTP:Authorization}]
RewriteBase /
RewriteRule ^index\.php$ - [L]
RewriteCond %{REQUEST_FILENAME} !-f
RewriteCond %{REQUEST_FILENAME} !-d
RewriteRule . /index.php [L]
</IfModule>
"""
FILES = dict.fromkeys(
    ("index.php", "page.txt", "img/logo.png", "shop/cart", "docs/feed.xml"), "A file."
)
SECTIONS = ("shop", "blog", "docs", "img", "old", "ns", "team", "news")
NAMES = ("cart", "help", "7", "logo.png", "feed.xml", "db.bak")
QUERIES = ("id=7", "id=7&x=1", "x=1&id=42", "page=contact", "x=1")


class Generator:
    """Each redirect's target starts with `/to-` and the number of its line."""

    def __init__(self, seed: int, host: str) -> None:
        self.random, self.host = Random(seed), host
        self.sections = self.random.sample(SECTIONS, 5)
        self.lines = ["RewriteEngine On"]
        # Paths that the rules name.
        self.paths = ["/"]

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def file(self) -> str:
        parts = [self.rewrite_redirect, self.alias, self.guard, self.internal, self.steering]
        wordpress = self.random.choices(["above", "below", "none"], [1, 8, 11])[0]
        if wordpress == "above":
            self.lines += WORDPRESS.splitlines()
        for part in self.random.choices(parts, [10, 4, 2, 2, 1], k=self.random.randint(3, 10)):
            part()
        if wordpress == "below":
            self.lines += WORDPRESS.splitlines()
        return "\n".join(self.lines) + "\n"

    def urls(self, count: int) -> list[str]:
        paths = [*self.paths, *(f"/{it}" for it in FILES)]
        urls = set(self.paths)
        while len(urls) < count:
            path = self.pick(*paths)
            other = path.rstrip("/") if path.endswith("/") else path + "/"
            below = path.rstrip("/") + "/" + self.pick(*NAMES)
            # To Apache's file tests, a path below a file is that file.
            if not any(path.startswith(f"/{it}") for it in FILES):
                path = self.pick(path, path, other or "/", below, below, path.title())
            urls.add(path + self.pick("", f"?{self.pick(*QUERIES)}"))
        return sorted(f"http://{self.host}{it}" for it in urls)

    def pattern(self) -> str:
        """One on a path without its first slash."""
        section, name = self.pick(*self.sections), self.pick(*NAMES)
        self.paths += [f"/{section}", f"/{section}/{name}"]
        name = name.replace(".", r"\.")
        return self.pick(
            f"^{section}/{name}$",
            f"^{section}/{name}$",
            f"^{section}/{name}/?$",
            f"^({section})/?$",
            f"^{section}$",
            f"^{section}/",
            f"^{section}/(.*)$",
            f"^{section}/(.+)$",
            f"^{section}/([^/]+)/$",
            rf"^{section}/(\d+)",
            f"^{section}(/.*)?$",
            f"^{section}/({name}|help)$",
            f"^{section}/(?!cart)(.*)",
            f"^[^/]+/{name}$",
            f"(^|/){name}$",
            rf"\.({self.pick('xml', 'bak', 'png')})$",
        )

    def conditions(self) -> None:
        count = self.random.choices([0, 1, 2], [12, 5, 1])[0]
        for left in reversed(range(count)):
            section, no = self.pick(*self.sections), self.pick("", "", "!")
            test = self.pick(
                "%{QUERY_STRING} ^page=contact$",
                "%{QUERY_STRING} ^id=7$",
                "%{QUERY_STRING} " + no + self.pick(r"(^|&)id=(\d+)", "^$", "x=1", "=id=7"),
                "%{REQUEST_URI} "
                + no
                + self.pick(f"^/{section}/", r"\.xml$", f"^/{section}/help$"),
                "%{REQUEST_URI} !" + self.pick("help", f"^/{section}/cart"),
                "%{REQUEST_FILENAME} " + self.pick("-f", "-s", "-d", "!-f", "!-f", "!-d"),
                "%{HTTP_HOST} " + no + self.pick(f"^{self.host}$", r"^other\.test$"),
                "%{HTTPS} " + self.pick("on", "off"),
                self.pick(
                    "%{HTTP_ACCEPT} !turtle", "%{HTTP_ACCEPT} turtle", "%{REQUEST_METHOD} POST"
                ),
                "%{THE_REQUEST} " + no + rf"^GET\ /{section}/",
            )
            self.lines.append(f"RewriteCond {test}" + (self.pick("", " [OR]") if left else ""))

    def target(self, *endings: str) -> str:
        origin = self.pick("", "", "https://other.test")
        return f"{origin}/to-{len(self.lines) + 1}-page{self.pick('', '/', *endings)}"

    def rewrite_redirect(self) -> None:
        self.conditions()
        pattern = self.pattern() if self.random.random() < 0.98 else "!^to-"
        target = self.target("/$1", "/$1", "/$0", "%{REQUEST_URI}")
        target += self.pick("", "", "", "", "?", "?a=b")
        if self.lines[-1].endswith(r"id=(\d+)"):
            target = self.target("/%1?", "/%1")
        flags = [self.pick(*["R=301"] * 12, "R", "R", "R=307", "R=303", "G")]
        flags += [self.pick(*["L"] * 12, "END", "NE"), self.pick(*[""] * 5, "NC", "QSA", "QSD")]
        self.lines.append(f"RewriteRule {pattern} {target} [{','.join(filter(None, flags))}]")

    def alias(self) -> None:
        status = self.pick("301", "301", "301", "302", "permanent", "308")
        if self.random.random() < 0.4:
            pattern = self.pattern()
            pattern = pattern.replace("^", "^/", 1) if pattern.startswith("^") else pattern
            self.lines.append(f"RedirectMatch {status} {pattern} {self.target('/$1', '?a=b')}")
            return
        path = f"/{self.pick(*self.sections)}{self.pick('', '/', '/' + self.pick(*NAMES))}"
        self.paths.append(path)
        self.lines.append(f"Redirect {status} {path} {self.target('/', '?a=b')}")

    def guard(self) -> None:
        before = len(self.lines)
        self.conditions()
        pattern = self.pick("", "", "", "", "", "", "", "!") + self.pattern()
        if len(self.lines) > before:
            pattern = self.pick(pattern, ".*")
        self.lines.append(f"RewriteRule {pattern} - [{self.pick('L', 'L', 'END', 'F', 'PT')}]")

    def internal(self) -> None:
        self.conditions()
        moved = self.pick(*self.paths)
        target = self.pick("page.txt", "/page.txt", "index.php?p=$1", "/index.php", moved)
        flags = self.pick(" [L]", " [L]", " [L,QSA]", " [END]", " [PT]", "")
        self.lines.append(f"RewriteRule {self.pattern()} {target}{flags}")

    def steering(self) -> None:
        self.conditions()
        self.lines.append(f"RewriteRule {self.pattern()} - [{self.pick('S=1', 'S=2', 'C')}]")
