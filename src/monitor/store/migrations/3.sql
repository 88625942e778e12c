-- Adds how a finding ended, which counts are incomplete, and what gives each site its share.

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
    PRIMARY KEY (target, sitemap)
) STRICT, WITHOUT ROWID;
INSERT INTO new_listings SELECT target, sitemap, since, last_seen FROM listings;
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
