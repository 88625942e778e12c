-- Times are milliseconds since 1970.

-- Every URL that was checked, or that the origin answered with a redirect or an error.
CREATE TABLE pages (
    id         INTEGER PRIMARY KEY,
    key        TEXT NOT NULL UNIQUE,       -- the URL with upper-case hex and no fragment
    site       TEXT NOT NULL,
    url        TEXT NOT NULL,
    status     INTEGER NOT NULL,
    location   TEXT,                       -- the key of where it redirects
    canonical  TEXT,                       -- the key of its canonical, if that is another URL
    noindex    INTEGER NOT NULL,
    views      INTEGER NOT NULL,
    checked_at INTEGER,                    -- its last complete check
    last_seen  INTEGER NOT NULL,
    weight     INTEGER NOT NULL DEFAULT 0  -- the lightest pages go first when the store is full
) STRICT;
CREATE INDEX pages_by_weight ON pages (weight, last_seen);
CREATE INDEX pages_by_canonical ON pages (canonical) WHERE canonical IS NOT NULL;

CREATE TABLE findings (
    id          INTEGER PRIMARY KEY,
    page        INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    rule        TEXT NOT NULL,
    severity    INTEGER NOT NULL,          -- 1 info, 2 low, 3 medium, 4 high
    source      INTEGER NOT NULL,          -- 0 the page, 1 its target, 2 the exchange with the origin
    repaired    INTEGER NOT NULL,
    count       INTEGER NOT NULL,
    first_seen  INTEGER NOT NULL,
    last_seen   INTEGER NOT NULL,
    resolved_at INTEGER,
    culprit     TEXT NOT NULL,             -- empty if there is none
    message     TEXT NOT NULL,
    UNIQUE (page, rule)
) STRICT;
CREATE INDEX findings_by_cause ON findings (severity DESC, rule, culprit);
CREATE INDEX findings_about_answers ON findings (rule) WHERE source <> 0 AND resolved_at IS NULL;

-- Apart from the findings, so that a report need not read them.
CREATE TABLE excerpts (
    finding INTEGER PRIMARY KEY REFERENCES findings ON DELETE CASCADE,
    lead    TEXT NOT NULL,
    marked  TEXT NOT NULL,
    trail   TEXT NOT NULL
) STRICT;

CREATE TABLE redirects (
    id        INTEGER PRIMARY KEY,
    url       TEXT NOT NULL,
    dry_run   INTEGER NOT NULL,
    site      TEXT NOT NULL,
    location  TEXT,                        -- NULL where a dry run would have refused the host
    status    INTEGER NOT NULL,
    reason    TEXT NOT NULL,
    count     INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    UNIQUE (url, dry_run)
) STRICT;
CREATE INDEX redirects_by_count ON redirects (count, last_seen);

CREATE TABLE referrers (
    redirect INTEGER NOT NULL REFERENCES redirects ON DELETE CASCADE,
    url      TEXT NOT NULL,
    internal INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    PRIMARY KEY (redirect, url)
) STRICT, WITHOUT ROWID;
