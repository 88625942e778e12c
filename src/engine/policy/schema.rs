//! The policy file as written. Doc comments here become the editor's help in the JSON Schema.

use serde::de::IgnoredAny;

use super::names::Name;
use super::pattern::PathPattern;
use super::values::{Address, Age, BaseUrl, FileName, HostPattern, RedirectStatus, Size, Wait};
use crate::engine::url::percent::HexCase;

/// Declares tables in which every key may be left out and no other is allowed.
macro_rules! tables {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$meta:meta])* $key:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name { $($(#[$meta])* pub(crate) $key: $type,)* }
    )*};
}
#[cfg(feature = "cli")]
pub(crate) use tables;

/// Declares lower-case choices. The first is the default.
macro_rules! choices {
    ($(enum $name:ident { $first:ident $(, $rest:ident)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
        #[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum $name { #[default] $first, $($rest),* }
    )*};
}
#[cfg(feature = "cli")]
pub(crate) use choices;

choices! {
    enum Preset { Wordpress }
    enum UnknownHost { Reject, Redirect, Pass }
    enum TrailingSlash { Keep, Add, Remove }
    enum Dotted { File, Page }
    enum OtherMethods { Host, All, None }
    enum Scope { All, Host, None }
    enum HtmlMode { Verify, Off, Inject, Repair }
    enum InjectOn { All, Known }
    enum Signal { Meta, Links, Assets, Sitemaps, Feeds, Inline }
}

tables! {
    struct PolicyFile {
        site: SiteTable,
        origin: OriginTable,
        path: PathTable,
        query: QueryTable,
        redirect: RedirectTable,
        hsts: Option<HstsTable>,
        html: HtmlTable,
        /// Exceptions by path or parameter. Each key comes from the first matching rule that sets it.
        rule: Vec<RuleTable>,
        // The proxy's own tables, so that one file serves the library too.
        #[cfg_attr(feature = "cli", schemars(skip))] include: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] server: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] limits: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] tls: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] log: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] findings: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] admin: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] ignore: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] alert: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] blame: IgnoredAny,
        #[cfg_attr(feature = "cli", schemars(skip))] watch: IgnoredAny,
    }

    /// The site's one address, and the hosts that lead to it.
    struct SiteTable {
        /// Required. The canonical scheme, host and port; may be Unicode.
        url: Option<BaseUrl>,
        /// Hosts that redirect here. "*.old.com" matches any depth.
        aliases: Vec<HostPattern>,
        /// What any other host gets. Default: "reject", with 421.
        unknown_host: UnknownHost,
        /// Cookies that make a request private: names or globs.
        login_cookies: Option<Vec<Name>>,
        /// Defaults and rules for a known kind of site, which this file's own override.
        preset: Option<Preset>,
    }

    /// The server behind canonry.
    struct OriginTable {
        /// Required to serve. An http or https URL, or "unix:/path".
        url: Option<Address>,
        /// Time to connect, TLS included. Default: "5s".
        connect_timeout: Option<Wait>,
        /// Time from the end of the request body to the response headers. Default: "60s".
        response_timeout: Option<Wait>,
        /// How long an unused connection is kept. Keep it below the origin's own limit; "0s" keeps none. Default: "4s".
        idle_timeout: Option<Age>,
        /// Requests that may wait for the origin's response head at once. Set it to the number of PHP workers. Default: 1024.
        max_requests: Option<std::num::NonZeroU32>,
        /// How long further requests wait their turn before they get 503. Default: "30s".
        queue_timeout: Option<Wait>,
        /// A PEM file of the authorities to trust for an https origin. Default: the system's.
        ca_file: Option<std::path::PathBuf>,
        /// The name that an https origin's certificate must have. Default: the host of `url`.
        server_name: Option<HostPattern>,
        /// Send `Via`, as RFC 9110 asks. nginx compresses nothing when it sees one, unless `gzip_proxied` is set. Default: true.
        via: Option<bool>,
    }

    /// The site's own steps on a path.
    struct PathTable {
        /// Default: "keep".
        trailing_slash: Option<TrailingSlash>,
        /// Make one slash of several. Default: false.
        merge_slashes: Option<bool>,
        /// Lower-case the paths of pages; files keep their case. Default: false.
        lowercase: Option<bool>,
        /// File names that stand for their folder, such as "index.html".
        index_files: Option<Vec<FileName>>,
        /// What a dot in the last segment means. Default: "file", which gets no slash.
        dotted: Option<Dotted>,
        /// How escapes are written. Under "lower", either spelling is served. Default: "upper".
        hex_case: Option<HexCase>,
    }

    /// Which parameters belong to a page's URL.
    struct QueryTable {
        /// Redirected away: names, globs or "@tracking", in any case.
        remove: Option<Vec<Name>>,
        /// Reach the origin, but stay out of the canonical URL. Default: `["@tracking"]`.
        ignore: Option<Vec<Name>>,
        /// Known to select content; never removed or ignored.
        content: Option<Vec<Name>>,
        /// Sort the canonical URL's parameters by name. Never causes a redirect. Default: false.
        sort: Option<bool>,
    }

    /// How variants are sent to their canonical URL.
    struct RedirectTable {
        /// Default: 301.
        status: Option<RedirectStatus>,
        /// What methods other than GET and HEAD are redirected for. Default: "host".
        other_methods: Option<OtherMethods>,
        /// How long a client may remember a redirect. Default: "1h".
        max_age: Option<Age>,
        /// Let shared caches store redirects. Their key must include scheme, host and query. Default: false.
        shared_cache: bool,
        /// Change nothing, and log what would have been done. Default: false.
        dry_run: bool,
        /// Redirect the old URL of a known page that has moved, once its new URL has been found. Default: false.
        learn: bool,
        /// Ask the origin about a redirect's target, and take over its permanent redirects. Default: false.
        fold: Option<bool>,
        /// Parameters, beside trackers, that are safe to ask the origin about.
        fold_params: Option<Vec<Name>>,
        /// Cookies that change no permanent redirect, and so do not stop a fold: names or globs.
        fold_cookies: Option<Vec<Name>>,
        /// Tables of moved pages, with the columns `from`, `to` and `status`, such as "moves.csv".
        maps: Vec<std::path::PathBuf>,
        /// Match the maps' rows in any letter case. Default: false.
        maps_ignore_case: Option<bool>,
    }

    /// Strict-Transport-Security. Off without this table.
    struct HstsTable {
        /// How long browsers must use https. Default: "365d".
        max_age: Option<Age>,
        /// Default: false.
        include_subdomains: bool,
        /// Meet the preload list's terms: an alias goes to https on its own host first. Default: false.
        preload: bool,
    }

    /// What is done with pages.
    struct HtmlTable {
        /// Default: "verify", which only reports.
        mode: Option<HtmlMode>,
        /// Which URLs may be given a tag naming themselves. Default: "all".
        inject_on: Option<InjectOn>,
        /// The other signals whose own-site URLs are rewritten. Needs inject or repair. Default: none.
        rewrite: Option<Vec<Signal>>,
        /// Other sites that a canonical may name.
        allowed_hosts: Option<Vec<HostPattern>>,
        /// The most that is held back for an edit. Default: "1MiB".
        hold_bytes: Option<Size>,
        /// The longest that a page is held back for an edit. Default: "5s".
        hold_time: Option<Wait>,
        /// Add a canonical `Link` header to files that cannot carry a tag. Default: false.
        link_header: Option<bool>,
    }

    /// Given both `paths` and `params`, both must match.
    struct RuleTable {
        /// `*` matches within a segment, `**` any number of segments. Case and extra slashes are ignored.
        paths: Vec<PathPattern>,
        /// Matches a query that has one of these.
        params: Vec<Name>,
        /// What is redirected: "all" (default), "host" for scheme and host only, or "none".
        redirect: Option<Scope>,
        path: PathTable,
        query: QueryTable,
        html: HtmlTable,
        origin: RuleOriginTable,
    }

    struct RuleOriginTable {
        /// Time from the end of the request body to the response headers.
        response_timeout: Option<Wait>,
    }
}
