//! Knows which findings follow from which, so that one cause makes one incident.

use std::time::Duration;

use rusqlite::{OptionalExtension, Result, params};

use super::transaction::{Ingest, Page};
use crate::engine::finding::{RuleId, Severity};
use crate::engine::rules::ROBOTS_TXT;
use crate::engine::rules::site::{LISTED_NOINDEX, hreflang_culprit, robots_unavailable};
use crate::monitor::store::database::{Json, Level};
use crate::monitor::store::timestamp::Timestamp;

/// An incident that has gained no page for this long is over, as far as later breaks go.
pub(super) const QUIET: Duration = Duration::from_secs(3600);

/// The rules that say that a known page can no longer be indexed at its URL.
const REGRESSIONS: [RuleId; 5] = [
    RuleId::PAGE_LOST,
    RuleId::PAGE_ERROR,
    RuleId::NOINDEX_APPEARED,
    RuleId::CANONICAL_CHANGED,
    RuleId::ROBOTS_BLOCKED,
];
/// An audit has no past. A sitemap's word that a URL is a page stands in for it, with these rules.
const LISTED_REGRESSIONS: [RuleId; 3] =
    [RuleId::SITEMAP_NOT_CANONICAL, RuleId::LINK_BROKEN, RuleId::ROBOTS_BLOCKED];
/// The rules that say more exactly how a canonical has gone wrong. The first that fires is the head.
const WRONG_CANONICALS: [RuleId; 4] = [
    RuleId::CANONICAL_OTHER_HOST,
    RuleId::CANONICAL_HOME,
    RuleId::CANONICAL_TARGET_BROKEN,
    RuleId::CANONICAL_REDIRECTS,
];
/// The rules that explain why a page cannot be indexed, and with that its other findings.
const EXPLANATIONS: [RuleId; 7] = [
    RuleId::PAGE_LOST,
    RuleId::PAGE_ERROR,
    RuleId::NOINDEX_APPEARED,
    RuleId::CANONICAL_CHANGED,
    RuleId::CANONICAL_OTHER_HOST,
    RuleId::CANONICAL_HOME,
    RuleId::SITEMAP_NOT_CANONICAL,
];
/// The rules whose findings may follow from another: those that [`Ingest::cause_of`] knows.
pub(super) const EFFECTS: [RuleId; 14] = [
    RuleId::NOINDEX_APPEARED,
    RuleId::CANONICAL_CHANGED,
    RuleId::SITEMAP_NOT_CANONICAL,
    RuleId::CANONICAL_TARGET_BROKEN,
    RuleId::CANONICAL_CHAIN,
    RuleId::CANONICAL_NOINDEX,
    RuleId::CANONICAL_OTHER_PAGE,
    RuleId::OG_URL_MISMATCH,
    RuleId::HREFLANG_TARGET,
    RuleId::SITEMAP_REDIRECTS,
    RuleId::LINK_REDIRECTS,
    RuleId::LINK_BROKEN,
    RuleId::MAP_TARGET_BROKEN,
    RuleId::SITE_NOINDEX,
];

/// A stored finding, with what it takes to find its incident.
pub(super) struct Member {
    pub(super) id: i64,
    pub(super) page: Page,
    pub(super) rule: String,
    pub(super) culprit: String,
    pub(super) severity: Severity,
    pub(super) is_open: bool,
    pub(super) is_ignored: bool,
    /// For a regression: when its page was last seen sound.
    pub(super) sound_at: Option<Timestamp>,
    /// The same, also for a finding that says more exactly how the page has regressed.
    pub(super) regressed_after: Option<Timestamp>,
    canonical: Option<String>,
}

impl Member {
    fn is_any(&self, rules: &[RuleId]) -> bool {
        rules.iter().any(|rule| rule.name() == self.rule)
    }

    /// Causes sort before the findings that may follow from them.
    pub(super) fn rank(&self) -> u8 {
        match RuleId::from_name(&self.rule) {
            Some(RuleId::SITE_NOINDEX) if self.culprit == robots_unavailable::CULPRIT => 4,
            Some(RuleId::SITE_NOINDEX | RuleId::MAP_HIDES_PAGE) => 0,
            _ if self.is_any(&WRONG_CANONICALS) => 0,
            _ if self.is_any(&REGRESSIONS) => 1,
            Some(RuleId::SITEMAP_NOT_CANONICAL | RuleId::MAP_TARGET_BROKEN) => 2,
            _ => 3,
        }
    }
}

impl Ingest<'_> {
    pub(super) fn member(&self, id: i64) -> Result<Option<Member>> {
        let sql =
            "SELECT page, key, site, url, rule, culprit, severity, resolved_at IS NULL, canonical,
                       iif(known_since IS NULL, NULL, pages.sound_at), lost_at IS NOT NULL,
                       EXISTS (SELECT 1 FROM listings WHERE target = key)
                   FROM findings JOIN pages ON pages.id = page WHERE findings.id = ?";
        let read = |row: &rusqlite::Row| {
            let member = Member {
                id,
                page: Page {
                    id: row.get(0)?,
                    key: row.get(1)?,
                    site: row.get(2)?,
                    url: row.get(3)?,
                },
                rule: row.get(4)?,
                culprit: row.get(5)?,
                severity: row.get::<_, Level>(6)?.0,
                is_open: row.get(7)?,
                canonical: row.get(8)?,
                is_ignored: false,
                sound_at: None,
                regressed_after: None,
            };
            Ok((member, row.get(9)?, row.get(10)?, row.get(11)?))
        };
        let found = self.db.prepare_cached(sql)?.query_row([id], read).optional()?;
        let Some((mut it, sound_at, is_lost, is_listed)) = found else { return Ok(None) };
        let culprit = Some(it.culprit.as_str()).filter(|it| !it.is_empty());
        it.is_ignored = self.settings.ignores.reason(&it.page.url, &it.rule, culprit).is_some();
        if self.settings.is_single_look {
            it.sound_at = (is_listed && it.is_any(&LISTED_REGRESSIONS)).then(Timestamp::default);
        } else if it.is_any(&REGRESSIONS) {
            (it.sound_at, it.regressed_after) = (sound_at, sound_at);
        } else if is_lost && it.is_any(&WRONG_CANONICALS) {
            it.regressed_after = sound_at;
        }
        Ok(Some(it))
    }

    /// The open incident of whatever has caused a finding, if that is something else.
    pub(super) fn cause_of(&self, it: &Member) -> Result<Option<i64>> {
        let Some(rule) = RuleId::from_name(&it.rule).filter(|_| !it.is_ignored) else {
            return Ok(None);
        };
        let own = |rules: &[RuleId]| self.incident_on(it, &it.page.key, rules);
        let of_canonical = || {
            it.canonical.as_ref().map_or(Ok(None), |key| self.incident_on(it, key, &EXPLANATIONS))
        };
        Ok(match rule {
            RuleId::NOINDEX_APPEARED => self.hidden_site(it)?,
            RuleId::CANONICAL_CHANGED => own(&WRONG_CANONICALS)?,
            RuleId::SITEMAP_NOT_CANONICAL if it.culprit == LISTED_NOINDEX => {
                own(&[RuleId::NOINDEX_APPEARED])?.or(self.hidden_site(it)?)
            }
            RuleId::SITEMAP_NOT_CANONICAL => {
                own(&[RuleId::CANONICAL_CHANGED])?.or(own(&WRONG_CANONICALS)?)
            }
            RuleId::CANONICAL_TARGET_BROKEN => {
                of_canonical()?.or(own(&[RuleId::CANONICAL_CHANGED])?)
            }
            RuleId::CANONICAL_CHAIN => own(&EXPLANATIONS)?.or(of_canonical()?),
            RuleId::CANONICAL_NOINDEX | RuleId::CANONICAL_OTHER_PAGE | RuleId::OG_URL_MISMATCH => {
                own(&EXPLANATIONS)?
            }
            RuleId::HREFLANG_TARGET => self.of_alternate(it)?,
            RuleId::SITEMAP_REDIRECTS | RuleId::LINK_REDIRECTS => {
                own(&[RuleId::MAP_HIDES_PAGE, RuleId::MAP_TARGET_BROKEN])?
            }
            RuleId::LINK_BROKEN => {
                own(&[RuleId::MAP_TARGET_BROKEN, RuleId::PAGE_LOST, RuleId::PAGE_ERROR])?
            }
            RuleId::MAP_TARGET_BROKEN => self.of_redirect_target(it)?,
            RuleId::SITE_NOINDEX if it.culprit == robots_unavailable::CULPRIT => self.outage(it)?,
            _ => None,
        })
    }

    /// The incident of an open finding on the page with this key, by the first of `rules` that has one.
    /// A `high` finding joins only an incident that is as severe, or it would not be told by name.
    fn incident_on(&self, member: &Member, key: &str, rules: &[RuleId]) -> Result<Option<i64>> {
        let sql = "SELECT incident FROM pages CROSS JOIN findings ON page = pages.id
                       CROSS JOIN incidents ON incidents.id = incident
                       JOIN json_each(?2) AS wanted ON wanted.value = findings.rule
                   WHERE pages.key = ?1 AND findings.id <> ?3 AND findings.resolved_at IS NULL
                       AND NOT ignored AND (incidents.severity = 4 OR NOT ?4)
                   ORDER BY wanted.key";
        let names = Json(Vec::from_iter(rules.iter().map(|rule| rule.name())));
        self.value(sql, params![key, names, member.id, member.severity == Severity::High])
    }

    /// The incident of a `noindex` home page, unless this page was sound long after that began.
    fn hidden_site(&self, it: &Member) -> Result<Option<i64>> {
        let sql = "SELECT id FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND culprit NOT IN (?, ?) AND resolved_at IS NULL
                       AND NOT ignored AND (joined_at > ? OR opened_at >= ?)";
        let (rule, sound_at) = (RuleId::SITE_NOINDEX.name(), it.sound_at.unwrap_or_default());
        let recently = self.now.minus(QUIET);
        self.value(
            sql,
            (&it.page.site, rule, ROBOTS_TXT, robots_unavailable::CULPRIT, recently, sound_at),
        )
    }

    fn outage(&self, it: &Member) -> Result<Option<i64>> {
        let sql = "SELECT id FROM incidents INDEXED BY incidents_by_cause
                   WHERE site = ? AND rule = ? AND resolved_at IS NULL AND is_wide AND NOT ignored";
        self.value(sql, (&it.page.site, RuleId::PAGE_ERROR.name()))
    }

    fn of_alternate(&self, it: &Member) -> Result<Option<i64>> {
        let sql = "SELECT code, target FROM alternates WHERE page = ?";
        let links: Vec<(String, String)> = self.all(sql, [it.page.id])?;
        let link = links.iter().find(|(code, _)| hreflang_culprit(code) == it.culprit);
        link.map_or(Ok(None), |(_, target)| self.incident_on(it, target, &EXPLANATIONS))
    }

    fn of_redirect_target(&self, it: &Member) -> Result<Option<i64>> {
        let sql =
            "SELECT target FROM redirects WHERE url = ? AND NOT dry_run AND target IS NOT NULL";
        let target: Option<String> = self.value(sql, [&it.page.url])?;
        target.map_or(Ok(None), |key| self.incident_on(it, &key, &EXPLANATIONS))
    }
}
