//! The rules that only a crawl can apply: about links and sitemap entries that do not lead straight
//! to a page. They are reported on the URL at fault, so a page's own findings match the proxy's.

use super::frontier::{Frontier, Id, Mentions};
use crate::finding::{Finding, RuleId};
use crate::privacy::mask;
use crate::report::text::{counted, number};

/// How many redirects in a row are followed.
pub(super) const MAX_HOPS: u8 = 10;

/// Where a URL's redirects lead.
pub(super) struct Route<'a> {
    /// Each redirect's status and target.
    pub(super) hops: Vec<(u16, &'a str)>,
    pub(super) end: End,
}

#[derive(PartialEq, Eq)]
pub(super) enum End {
    Status(u16),
    Circle,
    /// On another site, forbidden, or without an answer.
    Unknown,
}

impl<'a> Route<'a> {
    pub(super) fn of(frontier: &'a Frontier, start: Id) -> Self {
        let (mut hops, mut visited, mut at) = (Vec::new(), Vec::new(), Some(start));
        let end = loop {
            let Some((id, seen)) = at.and_then(|id| Some((id, frontier.seen(id)?))) else {
                break End::Unknown;
            };
            let Some(location) = &seen.location else { break End::Status(seen.status) };
            visited.push(id);
            at = frontier.find(location);
            hops.push((seen.status, at.map_or(location.as_str(), |id| &frontier.nodes[id].url)));
            if at.is_some_and(|id| visited.contains(&id)) || hops.len() > usize::from(MAX_HOPS) {
                break End::Circle;
            }
        };
        Self { hops, end }
    }

    /// "301 to A, then 302 to B".
    pub(super) fn describe(&self) -> String {
        let hops = self.hops.iter().map(|(status, to)| format!("{status} to {to}"));
        hops.collect::<Vec<_>>().join(", then ")
    }
}

/// What is wrong with a URL that links, a sitemap, a list or the user named.
pub(super) fn judge(frontier: &Frontier, id: Id, route: &Route) -> Vec<Finding> {
    let mentions = &frontier.nodes[id].mentions;
    let (hops, is_listed) = (route.describe(), mentions.links > 0 || mentions.in_list);
    let mut faults = Vec::new();
    match route.end {
        End::Circle => {
            faults.push((RuleId::ORIGIN_REDIRECT_LOOP, format!("redirects without end: {hops}")))
        }
        End::Status(status @ 400..) if is_listed || mentions.in_sitemap => {
            let before = if hops.is_empty() { String::new() } else { format!("{hops}, then ") };
            faults.push((RuleId::LINK_BROKEN, format!("answers {before}{status}")));
        }
        _ => {}
    }
    if !route.hops.is_empty() && route.end != End::Circle {
        if route.hops.len() > 1 {
            let count = counted(route.hops.len() as u64, "redirect");
            faults.push((RuleId::REDIRECT_CHAIN, format!("takes {count}: {hops}")));
        }
        let rules =
            [(mentions.in_sitemap, RuleId::SITEMAP_REDIRECTS), (is_listed, RuleId::LINK_REDIRECTS)];
        let firing = rules.into_iter().filter(|&(fires, _)| fires);
        faults.extend(firing.map(|(_, rule)| (rule, format!("redirects: {hops}"))));
    }
    let finding = |(rule, fault): (RuleId, String)| {
        Finding::new(rule, mask(&format!("this URL {fault}{}", sources(frontier, mentions))))
    };
    faults.into_iter().map(finding).collect()
}

/// Where the owner will find the URL written.
fn sources(frontier: &Frontier, mentions: &Mentions) -> String {
    let mut text = String::new();
    if mentions.in_sitemap {
        text += " (in the sitemap)";
    }
    if mentions.links > 0 {
        let pages = mentions.referrers.iter().map(|&id| frontier.nodes[id].url.as_str());
        text += &format!(" (linked from {}", pages.collect::<Vec<_>>().join(" and "));
        match mentions.links - mentions.referrers.len() as u64 {
            0 => text += ")",
            more => text += &format!(" and {} more)", number(more)),
        }
    }
    text
}
