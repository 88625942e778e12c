//! A row's optional columns: `when`, `query` and `match`.

/// When a row of a redirect map applies.
///
/// ```
/// use canonry::{Action, MapRow, Policy, When};
///
/// let row = MapRow::new("/shop/*", "/shop/").when(When::Missing);
/// let policy = Policy::from_toml("site.url = 'https://example.com'")?.with_map("moves", [row])?;
/// // The origin is asked first.
/// let decision = policy.decide(&http::Method::GET, "https://example.com/shop/hat");
/// assert_eq!(decision.action(), Action::Pass);
/// # Ok::<(), canonry::PolicyError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum When {
    /// At once, without asking the origin.
    #[default]
    Always,
    /// Only after the origin has answered a GET or HEAD with 404 or 410.
    Missing,
}

/// What a row does with the visitor's parameters that its `from` does not name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum QueryMode {
    /// They follow the target's own.
    #[default]
    Keep,
    /// Only those whose name the target lacks follow.
    Merge,
    Drop,
    /// The row matches only if there are none.
    Exact,
    /// The regular expression sees them after the path, and only what it captures travels on.
    Regex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Case {
    /// As `redirect.maps_ignore_case` says.
    #[default]
    Policy,
    Exact,
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RowOptions {
    pub(crate) when: When,
    pub(crate) query: QueryMode,
    pub(crate) case: Case,
    /// The trailing slash must agree with the request as it was sent.
    pub(crate) exact_slash: bool,
    /// A literal row gives way to any earlier row that matches.
    pub(crate) is_ordered: bool,
}

/// The first of each list is the default.
const WHEN: [(&str, When); 2] = [("always", When::Always), ("missing", When::Missing)];
const QUERY: [(&str, QueryMode); 5] = [
    ("keep", QueryMode::Keep),
    ("merge", QueryMode::Merge),
    ("drop", QueryMode::Drop),
    ("exact", QueryMode::Exact),
    ("regex", QueryMode::Regex),
];

impl RowOptions {
    pub(crate) const HEADINGS: [&str; 3] = ["when", "query", "match"];

    /// Reads the cells under [`Self::HEADINGS`]. The error is a message and its remedy.
    pub(crate) fn parse([when, query, words]: [&str; 3]) -> Result<Self, (String, &'static str)> {
        let unknown = |cell: &str, column: &str, remedy| {
            (format!("{cell:?} is not a value for `{column}`"), remedy)
        };
        let mut options = Self {
            when: value(&WHEN, when)
                .ok_or_else(|| unknown(when, "when", "use always or missing"))?,
            query: value(&QUERY, query)
                .ok_or_else(|| unknown(query, "query", "use keep, merge, drop, exact or regex"))?,
            ..Self::default()
        };
        for word in words.split_whitespace() {
            match word.to_ascii_lowercase().as_str() {
                "case" if options.case != Case::Any => options.case = Case::Exact,
                "nocase" if options.case != Case::Exact => options.case = Case::Any,
                "slash" => options.exact_slash = true,
                "ordered" => options.is_ordered = true,
                _ => return Err(unknown(words, "match", "use case or nocase, slash, and ordered")),
            }
        }
        Ok(options)
    }

    /// The cells under [`Self::HEADINGS`]. A default is an empty cell.
    pub(crate) fn cells(self) -> [String; 3] {
        let words = [
            ("case", self.case == Case::Exact),
            ("nocase", self.case == Case::Any),
            ("slash", self.exact_slash),
            ("ordered", self.is_ordered),
        ];
        let words: Vec<_> = words.iter().filter(|it| it.1).map(|it| it.0).collect();
        [name(&WHEN, self.when), name(&QUERY, self.query), words.join(" ")]
    }

    /// Whether the row may fit a URL after the policy has respelled it, but not before.
    pub(super) fn is_strict(self) -> bool {
        self.exact_slash || matches!(self.query, QueryMode::Exact | QueryMode::Regex)
    }

    /// Whether two rows with the same `from` and these options match the same requests.
    pub(super) fn matches_like(self, other: Self) -> bool {
        let reach = |it: Self| {
            let query = matches!(it.query, QueryMode::Exact | QueryMode::Regex).then_some(it.query);
            (it.when, query, it.case, it.exact_slash)
        };
        reach(self) == reach(other)
    }
}

fn value<T: Copy + Default>(list: &[(&str, T)], cell: &str) -> Option<T> {
    let named = || list.iter().find(|it| it.0.eq_ignore_ascii_case(cell)).map(|it| it.1);
    if cell.is_empty() { Some(T::default()) } else { named() }
}

fn name<T: PartialEq>(list: &[(&str, T)], value: T) -> String {
    list.iter().skip(1).find(|it| it.1 == value).map_or("", |it| it.0).to_owned()
}
