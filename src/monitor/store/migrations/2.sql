-- Adds incidents and their outbox, the not-found list, and what pages and sitemaps say of other URLs.

-- An answer that may be passing waits here until it persists and becomes the page's `status`.
-- A `status` of 0 means that there has been no other.
ALTER TABLE pages ADD COLUMN unsettled_status INTEGER;
ALTER TABLE pages ADD COLUMN unsettled_since INTEGER;
ALTER TABLE pages ADD COLUMN unsettled_count INTEGER NOT NULL DEFAULT 0;
-- When it went from indexable to noindex.
ALTER TABLE pages ADD COLUMN noindex_since INTEGER;
-- Whether `alternates` holds all of its hreflang links.
ALTER TABLE pages ADD COLUMN knows_alternates INTEGER NOT NULL DEFAULT 0;
UPDATE pages SET weight = weight / 4 * 8 + 4 * (views > 0) + weight % 4;

CREATE TABLE alternates (
    page   INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    code   TEXT NOT NULL,
    target TEXT NOT NULL,                  -- a key, as in `pages`
    since  INTEGER NOT NULL,
    PRIMARY KEY (page, code, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX alternates_by_target ON alternates (target);

-- The URLs that sitemaps list, each under the sitemap that listed it last.
CREATE TABLE listings (
    target    TEXT PRIMARY KEY,            -- a key
    sitemap   TEXT NOT NULL,               -- a key
    since     INTEGER NOT NULL,
    last_seen INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX listings_by_sitemap ON listings (sitemap);

-- One site, rule and culprit, from its first page to the resolving of its last.
CREATE TABLE incidents (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    site        TEXT NOT NULL,
    rule        TEXT NOT NULL,
    culprit     TEXT NOT NULL,
    severity    INTEGER NOT NULL,           -- the worst of its findings
    opened_at   INTEGER NOT NULL,
    resolved_at INTEGER,
    lapsed      INTEGER NOT NULL DEFAULT 0, -- it ended without being seen fixed
    ignored     INTEGER NOT NULL DEFAULT 0, -- ignored findings have incidents of their own
    blame       TEXT,                       -- JSON
    traced      INTEGER NOT NULL DEFAULT 0,
    migrated    INTEGER NOT NULL DEFAULT 0, -- its culprit is spelled as format 1 had it
    -- Set when it ends, since its findings may then move to a later incident.
    pages       INTEGER NOT NULL DEFAULT 0,
    examples    TEXT NOT NULL DEFAULT '[]', -- JSON
    message     TEXT                        -- NULL if its findings differ
) STRICT;
CREATE INDEX incidents_by_cause ON incidents (site, rule, culprit);
CREATE INDEX incidents_by_end ON incidents (resolved_at);

-- Findings whose times overlap make one incident.
CREATE TABLE episodes AS
SELECT *, sum(is_first) OVER (ORDER BY site, rule, culprit, first_seen, id) AS incident
FROM (
    SELECT findings.id, site, rule, culprit, severity, first_seen, resolved_at,
        coalesce(first_seen > max(coalesce(resolved_at, 1 << 62)) OVER earlier, 1) AS is_first
    FROM findings JOIN pages ON pages.id = page
    WINDOW earlier AS (PARTITION BY site, rule, culprit ORDER BY first_seen, findings.id
                       ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
);
INSERT INTO incidents (id, site, rule, culprit, severity, opened_at, migrated)
SELECT incident, site, rule, culprit, max(severity), min(first_seen), 1
FROM episodes GROUP BY incident;

-- The culprit becomes part of a finding's identity. SQLite can change that only by a new table.
CREATE TABLE new_findings (
    id          INTEGER PRIMARY KEY,
    page        INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE,
    rule        TEXT NOT NULL,
    severity    INTEGER NOT NULL,          -- 1 info, 2 low, 3 medium, 4 high
    source      INTEGER NOT NULL,          -- 0 the page, 1 stored facts, 2 the exchange with the origin
    repaired    INTEGER NOT NULL,
    count       INTEGER NOT NULL,
    first_seen  INTEGER NOT NULL,
    last_seen   INTEGER NOT NULL,
    resolved_at INTEGER,
    culprit     TEXT NOT NULL,             -- empty if there is none
    message     TEXT NOT NULL,
    incident    INTEGER REFERENCES incidents ON DELETE SET NULL,
    UNIQUE (page, rule, culprit)
) STRICT;
CREATE TABLE new_excerpts (
    finding INTEGER PRIMARY KEY REFERENCES new_findings ON DELETE CASCADE,
    lead    TEXT NOT NULL,
    marked  TEXT NOT NULL,
    trail   TEXT NOT NULL,
    line    INTEGER NOT NULL               -- 0 if unknown
) STRICT;
INSERT INTO new_findings SELECT findings.*, incident FROM episodes JOIN findings USING (id);
INSERT INTO new_excerpts SELECT *, 0 FROM excerpts WHERE finding IN (SELECT id FROM new_findings);
DROP TABLE episodes;
DROP TABLE excerpts;
DROP TABLE findings;
ALTER TABLE new_findings RENAME TO findings;
ALTER TABLE new_excerpts RENAME TO excerpts;
CREATE INDEX findings_by_cause ON findings (severity DESC, rule, culprit);
CREATE INDEX findings_by_incident ON findings (incident, resolved_at);

CREATE TRIGGER sum_up_incident AFTER UPDATE OF resolved_at ON incidents
WHEN old.resolved_at IS NULL AND new.resolved_at IS NOT NULL
BEGIN
    UPDATE incidents SET
        (pages, message) = (
            SELECT count(*), iif(min(message) = max(message), min(message), NULL)
            FROM findings WHERE incident = new.id),
        examples = (
            SELECT json_group_array(url) FROM (
                SELECT url FROM findings JOIN pages ON pages.id = page
                WHERE incident = new.id ORDER BY count DESC, length(url), url LIMIT 10))
    WHERE id = new.id;
END;
UPDATE incidents SET resolved_at = (SELECT max(resolved_at) FROM findings WHERE incident = incidents.id)
WHERE NOT EXISTS (SELECT 1 FROM findings WHERE incident = incidents.id AND resolved_at IS NULL);

-- Who is alerted. An event gets a row in the outbox for each, which goes once it is dealt with.
CREATE TABLE receivers (
    name     TEXT PRIMARY KEY,
    severity INTEGER NOT NULL,             -- this and worse
    note     TEXT                          -- what the sender remembers between restarts
) STRICT;
CREATE TABLE outbox (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    receiver TEXT NOT NULL REFERENCES receivers ON DELETE CASCADE,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    resolved INTEGER NOT NULL,             -- 0 if it opened
    at       INTEGER NOT NULL
) STRICT;
CREATE INDEX outbox_by_incident ON outbox (incident);

-- A row that enters a full table inherits the lowest score, which is `count + inherited`. So a
-- newcomer with steady hits can stay (the Space-Saving algorithm), and `count` is still true.
ALTER TABLE redirects ADD COLUMN inherited INTEGER NOT NULL DEFAULT 0;
ALTER TABLE redirects ADD COLUMN target TEXT;      -- the key of `location`
ALTER TABLE redirects ADD COLUMN map_row TEXT;     -- file and line
ALTER TABLE redirects ADD COLUMN first_seen INTEGER NOT NULL DEFAULT 0; -- 0 if unknown
UPDATE redirects SET target = location;
DROP INDEX redirects_by_count;
CREATE INDEX redirects_by_score ON redirects (count + inherited, last_seen);
CREATE INDEX redirects_by_target ON redirects (target);

ALTER TABLE referrers RENAME COLUMN redirect TO parent;
ALTER TABLE referrers ADD COLUMN inherited INTEGER NOT NULL DEFAULT 0;
ALTER TABLE referrers ADD COLUMN last_seen INTEGER NOT NULL DEFAULT 0;
UPDATE referrers SET last_seen = (SELECT last_seen FROM redirects WHERE id = parent);

CREATE TABLE not_found (
    id         INTEGER PRIMARY KEY,
    key        TEXT NOT NULL UNIQUE,
    site       TEXT NOT NULL,
    url        TEXT NOT NULL,
    status     INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen  INTEGER NOT NULL,
    importance INTEGER NOT NULL,           -- 4 once a page, + 2 linked or listed, + 1 a search engine asks
    agents     TEXT NOT NULL DEFAULT '{}', -- JSON: requests by crawler
    inherited  INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX not_found_by_score ON not_found (importance, count + inherited, last_seen);
INSERT INTO not_found (key, site, url, status, count, first_seen, last_seen, importance)
SELECT key, site, url, status, 1, last_seen, last_seen, 4 * (views > 0)
FROM pages WHERE status IN (404, 410);

CREATE TABLE not_found_referrers (
    parent    INTEGER NOT NULL REFERENCES not_found ON DELETE CASCADE,
    url       TEXT NOT NULL,
    internal  INTEGER NOT NULL,
    count     INTEGER NOT NULL,
    inherited INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    PRIMARY KEY (parent, url)
) STRICT, WITHOUT ROWID;
