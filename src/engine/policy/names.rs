//! Sets of parameter, cookie and host names.

use std::cmp::Ordering;
use std::str::FromStr;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use wildmatch::WildMatchPattern;

use super::values::{HostPattern, text_value};
use crate::engine::url::host;

/// Campaign and click identifiers. None of them ever selects content.
const TRACKING: &str = "utm_* gclid gclsrc gad_* gbraid wbraid dclid srsltid _gl _ga fbclid \
    fb_action_ids fb_action_types igshid msclkid mc_cid mc_eid yclid ysclid twclid ttclid li_fat_id \
    epik rdt_cid sccid irclickid mkt_tok _hsenc _hsmi __hssc __hstc __hsfp hsctatracking hsa_* mtm_* \
    pk_campaign pk_cid pk_content pk_keyword pk_kwd pk_medium pk_source _kx vero_conv vero_id \
    oly_anon_id oly_enc_id s_kwcid ef_id _openstat _ke ck_subscriber_id omnisendcontactid";
/// The query variables by which WordPress, WooCommerce and Polylang select a page.
const WORDPRESS: &str = "attachment attachment_id author author_name cat category_name cpage day \
    embed favicon feed hour lang m minute monthnum name p page page_id paged pagename pb \
    post_format post_type posts preview product-page product_cat query-*-page rest_route robots s \
    search second sitemap sitemap-stylesheet sitemap-subtype subpost subpost_id tag taxonomy tb \
    term w withcomments withoutcomments year";
/// Parameters that sort, filter or act on a page without making it another one, and affiliate ids.
const WORDPRESS_VARIANTS: &str = "orderby order error more calendar sentence exact add-to-cart \
    filter_* query_type_* min_price max_price doing_wp_cron replytocom awc sscid";
/// Cookies of analytics, consent banners and language switchers.
const HARMLESS_COOKIES: &str = "pll_language wp-wpml_current_language wordpress_test_cookie \
    _ga _ga_* _gid _gat* _gac_* _gcl_* __utm* __gads __gpi __eoi _fbp _fbc _pk_* mtm_* _hj* _clck \
    _clsk _uetsid _uetvid _ttp _pin_unauth __hs* hubspotutk __kla_id sbjs_* tk_ai tk_lr tk_or \
    tk_qs tk_r3d __cf_bm _cfuvid cf_clearance __stripe_mid __stripe_sid cookieconsent* \
    cookieyes-consent cookielawinfo-* viewed_cookie_policy cookie_notice_accepted cmplz_* \
    optanon* borlabs-cookie";
/// Cookies after which WordPress or WooCommerce shows one person's own content.
const WORDPRESS_LOGIN: &str = "wordpress_logged_in_* wordpress_sec_* wp-postpass_* wp-resetpass-* \
    wp_woocommerce_session_*";

const GROUPS: [(&str, &str); 5] = [
    ("@tracking", TRACKING),
    ("@wordpress", WORDPRESS),
    ("@wordpress-variants", WORDPRESS_VARIANTS),
    ("@wordpress-login", WORDPRESS_LOGIN),
    ("@harmless-cookies", HARMLESS_COOKIES),
];

pub(crate) fn is_tracker(name: &str) -> bool {
    static TRACKERS: LazyLock<NameSet> = LazyLock::new(|| NameSet::any_case(&[Name::tracking()]));
    TRACKERS.contains(name)
}

/// A name in which `*` is the only wildcard.
pub(super) type Glob = WildMatchPattern<'*', '\0'>;

/// One entry of a list: a name, a glob, or an `@group` of them.
#[derive(Clone, Debug)]
pub(crate) struct Name(String);
text_value!(Name, "a name in quotes, such as \"utm_*\"");

impl Name {
    pub(crate) fn tracking() -> Self {
        Self("@tracking".into())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn is_group(&self) -> bool {
        self.0.starts_with('@')
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &str> {
        let group = group(&self.0);
        group.unwrap_or_default().split_whitespace().chain(group.is_none().then_some(self.as_str()))
    }
}

fn group(name: &str) -> Option<&'static str> {
    GROUPS.iter().find(|(known, _)| *known == name).map(|&(_, members)| members)
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('@') {
            let name = text.to_ascii_lowercase();
            let known = || GROUPS.map(|(name, _)| name).join("\" or \"");
            let fault = || format!("{text:?} is not a group; use \"{}\"", known());
            return group(&name).map(|_| Self(name)).ok_or_else(fault);
        }
        if text.is_empty() || text.contains(['&', '=', '?', '#', ',']) {
            return Err(format!(
                "{text:?} is not a name; list each name alone, such as [\"ref\", \"utm_*\"]"
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NameSet {
    /// Sorted without regard to case.
    exact: Vec<String>,
    globs: Vec<Glob>,
    any_case: bool,
    /// The entries that are no group, as written.
    written: Vec<Glob>,
}

impl NameSet {
    pub(crate) fn any_case(names: &[Name]) -> Self {
        Self::new(names, true)
    }

    pub(super) fn exact_case(names: &[Name]) -> Self {
        Self::new(names, false)
    }

    fn new(names: &[Name], any_case: bool) -> Self {
        let mut set = Self { any_case, ..Self::default() };
        for name in names.iter().flat_map(Name::members) {
            if name.contains('*') {
                set.globs.push(if any_case {
                    Glob::new_case_insensitive(name)
                } else {
                    Glob::new(name)
                });
            } else {
                set.exact.push(name.to_owned());
            }
        }
        let written = names.iter().filter(|name| !name.is_group());
        set.written = written.map(|name| Glob::new(name.as_str())).collect();
        set.exact.sort_by(|a, b| order(a, b, any_case));
        set
    }

    /// Each exact name, and for each glob a name that it matches.
    pub(super) fn examples(&self) -> impl Iterator<Item = String> {
        self.patterns().map(|name| name.replace('*', "id"))
    }

    /// Each exact name and each glob, with groups spelled out.
    pub(super) fn patterns(&self) -> impl Iterator<Item = String> {
        self.exact.iter().cloned().chain(self.globs.iter().map(Glob::pattern))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.globs.is_empty()
    }

    /// Whether the list has this very name, not through a glob or a group.
    pub(super) fn spells_out(&self, name: &str) -> bool {
        !name.contains('*') && self.written.iter().any(|entry| entry.pattern() == name)
    }

    /// Whether the list has this name through a group alone.
    pub(super) fn has_by_group(&self, name: &str) -> bool {
        self.contains(name) && !self.written.iter().any(|entry| entry.matches(name))
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.exact.binary_search_by(|entry| order(entry, name, self.any_case)).is_ok()
            || self.globs.iter().any(|glob| glob.matches(name))
    }
}

/// Orders by length first, which is quicker than by bytes.
pub(super) fn order(left: &str, right: &str, any_case: bool) -> Ordering {
    let fold = |byte: u8| if any_case { byte.to_ascii_lowercase() } else { byte };
    left.len().cmp(&right.len()).then_with(|| left.bytes().map(fold).cmp(right.bytes().map(fold)))
}

/// Only the configuration fills it, so a fast unkeyed hash is safe.
#[derive(Clone, Debug, Default)]
pub(super) struct HostSet {
    exact: FxHashSet<String>,
    below: FxHashSet<String>,
}

impl HostSet {
    pub(super) fn new(patterns: &[HostPattern]) -> Self {
        let names = |wildcard| {
            patterns.iter().filter(|it| it.wildcard == wildcard).map(|it| it.name.clone()).collect()
        };
        Self { exact: names(false), below: names(true) }
    }

    pub(super) fn names_exactly(&self, host: &str) -> bool {
        self.exact.contains(host)
    }

    pub(super) fn contains(&self, host: &str) -> bool {
        self.names_exactly(host) || host::parents(host).any(|parent| self.below.contains(parent))
    }
}
