-- Adds how a finding ended, which counts are incomplete, what gives each site its share, the memory
-- of pages, and incidents that hold several rules.

-- 0 fixed, 1 lapsed, or the status (301, 308, 404, 410) that the page answered instead.
ALTER TABLE incidents RENAME COLUMN lapsed TO ending;
ALTER TABLE findings ADD COLUMN ending INTEGER NOT NULL DEFAULT 0;
UPDATE findings SET ending = 1 FROM incidents
WHERE incidents.id = incident AND incidents.ending = 1 AND incidents.resolved_at = findings.resolved_at;
UPDATE findings SET ending = status FROM pages
WHERE pages.id = page AND source = 0 AND status IN (301, 308, 404, 410) AND resolved_at = checked_at
    AND key <> site || '/robots.txt';
UPDATE incidents SET ending = (SELECT max(ending) FROM findings WHERE incident = incidents.id)
WHERE resolved_at IS NOT NULL AND ending = 0
    AND pages = (SELECT nullif(count(*), 0) FROM findings WHERE incident = incidents.id AND ending > 1);

-- From this format on, the `key` of a masked URL in `pages` and `not_found` ends in `#` and a tag,
-- which tells apart the URLs that look alike once they are masked.
ALTER TABLE pages ADD COLUMN first_seen INTEGER NOT NULL DEFAULT 0; -- 0 if unknown

-- A full table gives up rows site by site.
DROP INDEX pages_by_weight;
DROP INDEX redirects_by_score;
DROP INDEX not_found_by_score;
CREATE INDEX pages_by_weight ON pages (site, weight, last_seen);
CREATE INDEX redirects_by_score ON redirects (site, count + inherited, last_seen);
CREATE INDEX not_found_by_score ON not_found (site, importance, count + inherited, last_seen);

-- The URLs that sitemaps list, under each sitemap that lists them.
CREATE TABLE new_listings (
    target    TEXT NOT NULL,               -- a key
    sitemap   TEXT NOT NULL,               -- a key
    since     INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    rewritten INTEGER NOT NULL DEFAULT 0,  -- the origin lists it, but visitors get its redirect's target
    PRIMARY KEY (target, sitemap)
) STRICT, WITHOUT ROWID;
INSERT INTO new_listings SELECT target, sitemap, since, last_seen, 0 FROM listings;
DROP TABLE listings;
ALTER TABLE new_listings RENAME TO listings;
CREATE INDEX listings_by_sitemap ON listings (sitemap);

-- How many of `count` were neither GET nor HEAD. The row describes the answer that most requests got.
ALTER TABLE redirects ADD COLUMN other_methods INTEGER NOT NULL DEFAULT 0;

-- The lists that have lost requests for lack of room. Their totals are too low, and so may be the
-- count of any row that was first seen after `since`.
CREATE TABLE losses (
    list  TEXT NOT NULL,                   -- 'redirects' or 'not_found'
    site  TEXT NOT NULL,
    since INTEGER NOT NULL,                -- -1 if any row may have lost some
    PRIMARY KEY (list, site)
) STRICT, WITHOUT ROWID;
INSERT INTO losses
SELECT 'redirects', site, min(first_seen) - 1 FROM redirects WHERE inherited > 0 GROUP BY site
UNION ALL
SELECT 'not_found', site, min(first_seen) - 1 FROM not_found WHERE inherited > 0 GROUP BY site;

-- Whether some requests from this referrer may not have been counted.
ALTER TABLE referrers ADD COLUMN at_least INTEGER NOT NULL DEFAULT 0;
ALTER TABLE not_found_referrers ADD COLUMN at_least INTEGER NOT NULL DEFAULT 0;
UPDATE referrers SET at_least = 1 WHERE inherited > 0;
UPDATE not_found_referrers SET at_least = 1 WHERE inherited > 0;

-- What is remembered of a page that was seen sound: an indexable 200, and its own canonical.
ALTER TABLE pages ADD COLUMN known_since INTEGER;  -- NULL again once it has been lost for 30 days
ALTER TABLE pages ADD COLUMN sound_at INTEGER;     -- when it was last seen sound
ALTER TABLE pages ADD COLUMN lost_at INTEGER;      -- since when a known page has not been sound
ALTER TABLE pages ADD COLUMN title TEXT;
ALTER TABLE pages ADD COLUMN identity TEXT;        -- JSON: the WordPress object that it shows
ALTER TABLE pages ADD COLUMN fingerprint BLOB;     -- of its text
ALTER TABLE pages ADD COLUMN was_allowed INTEGER NOT NULL DEFAULT 0; -- by robots.txt, while known
ALTER TABLE pages ADD COLUMN blocked_by TEXT;      -- the line of robots.txt that forbids it now
ALTER TABLE pages ADD COLUMN unsettled_grace INTEGER NOT NULL DEFAULT 0; -- a 503 with Retry-After
UPDATE pages SET known_since = checked_at, sound_at = checked_at
WHERE views > 0 AND status = 200 AND NOT noindex AND canonical IS NULL AND unsettled_status IS NULL
    AND NOT instr(key, '?') AND NOT instr(key, '***');
CREATE INDEX pages_unconfirmed ON pages (last_seen) WHERE unsettled_status >= 500 AND status < 500;

-- A page's last changes, the oldest first, as deflated JSON.
CREATE TABLE histories (
    page       INTEGER PRIMARY KEY REFERENCES pages ON DELETE CASCADE,
    changed_at INTEGER NOT NULL,           -- the time of the last one
    changes    BLOB NOT NULL
) STRICT;

-- How the watch of each site stands.
CREATE TABLE rounds (
    site        TEXT PRIMARY KEY,
    was_reached INTEGER NOT NULL,
    started_at  INTEGER,                   -- the last whole round, which may not have finished
    finished_at INTEGER,
    next_at     INTEGER,
    urls        INTEGER NOT NULL,          -- how many answered in the last finished round
    unreachable TEXT,                      -- why the home page could not be checked
    unfinished  TEXT,                      -- why the other pages could not
    certificate TEXT                       -- what is wrong with it
) STRICT;

-- The lines that each site's robots.txt has for Googlebot.
CREATE TABLE robots (site TEXT PRIMARY KEY, rules TEXT NOT NULL) STRICT;

-- A finding that only follows from another is in that one's incident, but is not one of its pages.
-- `source` may now also be 3, for what only a whole crawl finds.
ALTER TABLE findings ADD COLUMN follows INTEGER NOT NULL DEFAULT 0;
-- Set for a regression only: when its page was last seen sound before it.
ALTER TABLE findings ADD COLUMN sound_at INTEGER;
CREATE INDEX regressions_by_incident ON findings (incident)
WHERE resolved_at IS NULL AND sound_at IS NOT NULL;
-- With `follows`, the index alone tells how many pages an incident has.
DROP INDEX findings_by_incident;
CREATE INDEX findings_by_incident ON findings (incident, resolved_at, follows);

ALTER TABLE incidents ADD COLUMN joined_at INTEGER NOT NULL DEFAULT 0;     -- when it last gained a page
ALTER TABLE incidents ADD COLUMN is_wide INTEGER NOT NULL DEFAULT 0;       -- its reach makes it high
ALTER TABLE incidents ADD COLUMN surveyed INTEGER NOT NULL DEFAULT 0;      -- other pages were asked for
ALTER TABLE incidents ADD COLUMN continues INTEGER;  -- the incident that it joins if their blame agrees
ALTER TABLE incidents ADD COLUMN told_severity INTEGER NOT NULL DEFAULT 0; -- at its last event
ALTER TABLE incidents ADD COLUMN told_pages INTEGER NOT NULL DEFAULT 0;    -- when an alert was last sent
-- Set when it ends, like `examples`.
ALTER TABLE incidents ADD COLUMN also TEXT NOT NULL DEFAULT '[]';          -- JSON: its other rules
ALTER TABLE incidents ADD COLUMN span TEXT NOT NULL DEFAULT '[]';          -- JSON: its least and greatest URL
UPDATE incidents SET joined_at = opened_at, told_severity = severity;

DROP TRIGGER sum_up_incident;
CREATE TRIGGER sum_up_incident AFTER UPDATE OF resolved_at ON incidents
WHEN old.resolved_at IS NULL AND new.resolved_at IS NOT NULL
BEGIN
    UPDATE incidents SET
        (pages, span) = (
            SELECT count(*), iif(count(*), json_array(min(url), max(url)), '[]')
            FROM findings JOIN pages ON pages.id = page WHERE incident = new.id AND NOT follows),
        message = (
            SELECT iif(min(message) = max(message), min(message), NULL)
            FROM findings WHERE incident = new.id AND rule = new.rule AND NOT follows),
        also = (
            SELECT json_group_array(rule) FROM (
                SELECT DISTINCT rule FROM findings
                WHERE incident = new.id AND rule <> new.rule ORDER BY rule)),
        examples = (
            SELECT json_group_array(url) FROM (
                SELECT url FROM findings JOIN pages ON pages.id = page
                WHERE incident = new.id AND NOT follows ORDER BY count DESC, length(url), url LIMIT 10))
    WHERE id = new.id;
END;

ALTER TABLE outbox RENAME COLUMN resolved TO change; -- 0 opened, 1 resolved, 2 grew
-- An alert gives the extent at the time when it is sent, so growth is measured from there.
CREATE TRIGGER note_told_pages AFTER DELETE ON outbox WHEN old.change <> 1
BEGIN
    UPDATE incidents SET told_pages = (
        SELECT count(*) FROM findings WHERE incident = old.incident AND resolved_at IS NULL AND NOT follows)
    WHERE id = old.incident;
END;

-- How often each row of a map is used. Unlike `redirects`, no flood of other URLs can crowd it out.
CREATE TABLE row_hits (
    site       TEXT NOT NULL,
    source     TEXT NOT NULL,              -- what the row matches
    count      INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen  INTEGER NOT NULL,
    PRIMARY KEY (site, source)
) STRICT, WITHOUT ROWID;
CREATE INDEX row_hits_by_age ON row_hits (last_seen);

-- Where pages have gone. A row outlives its page's, so it describes the page too.
CREATE TABLE moves (
    key         TEXT PRIMARY KEY,          -- of the old URL
    site        TEXT NOT NULL,
    url         TEXT NOT NULL,
    target      TEXT NOT NULL,
    target_key  TEXT NOT NULL,
    why         TEXT NOT NULL,             -- 'identity' or 'content'
    at          INTEGER NOT NULL,
    sound_at    INTEGER NOT NULL,          -- when the page was last seen sound at the old URL
    count       INTEGER NOT NULL DEFAULT 0,
    is_applied  INTEGER NOT NULL,          -- its site's policy has `learn`, and is no dry run
    is_ended    INTEGER NOT NULL DEFAULT 0,
    is_refused  INTEGER NOT NULL DEFAULT 0,
    title       TEXT,
    identity    TEXT,
    fingerprint BLOB
) STRICT;
CREATE INDEX moves_by_target ON moves (target_key);
CREATE INDEX pages_by_age ON pages (known_since) WHERE known_since IS NOT NULL;
CREATE INDEX lost_pages_by_title ON pages (title) WHERE lost_at IS NOT NULL;

-- How many rows the two largest tables have. Every write checks their caps, and counting takes long.
CREATE TABLE sizes (
    list TEXT NOT NULL,                    -- 'pages' or 'alternates'
    site TEXT NOT NULL,                    -- empty for alternates, which are counted for all sites together
    rows INTEGER NOT NULL,
    PRIMARY KEY (list, site)
) STRICT, WITHOUT ROWID;
INSERT INTO sizes SELECT 'pages', site, count(*) FROM pages GROUP BY site
UNION ALL SELECT 'alternates', '', count(*) FROM alternates;
CREATE TRIGGER count_page AFTER INSERT ON pages BEGIN
    INSERT INTO sizes VALUES ('pages', new.site, 1) ON CONFLICT DO UPDATE SET rows = rows + 1;
END;
CREATE TRIGGER uncount_page AFTER DELETE ON pages BEGIN
    UPDATE sizes SET rows = rows - 1 WHERE list = 'pages' AND site = old.site;
END;
CREATE TRIGGER count_alternate AFTER INSERT ON alternates BEGIN
    UPDATE sizes SET rows = rows + 1 WHERE list = 'alternates' AND site = '';
END;
CREATE TRIGGER uncount_alternate AFTER DELETE ON alternates BEGIN
    UPDATE sizes SET rows = rows - 1 WHERE list = 'alternates' AND site = '';
END;
