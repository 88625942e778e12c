//! The order of the lists of redirects and of URLs that are not found.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    /// The column to sort by. `None` is the number of referrers.
    column: Option<&'static str>,
    is_ascending: bool,
}

impl Order {
    /// Reads a column's name. URLs go from A to Z, and counts and times from the greatest, unless
    /// a minus sign before the name reverses that.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let column = match name.trim_start_matches('-') {
            "requests" => Some("count"),
            "last" => Some("last_seen"),
            "url" => Some("url"),
            "referrers" => None,
            _ => return None,
        };
        Some(Self { column, is_ascending: name.starts_with('-') != (column == Some("url")) })
    }

    /// The `ORDER BY` clause for the table `list`, whose referrers are in the table `referrers`.
    pub(super) fn sql(self, list: &str, referrers: &str) -> String {
        let count = format!("(SELECT count(*) FROM {referrers} WHERE parent = {list}.id)");
        let direction = if self.is_ascending { "ASC" } else { "DESC" };
        format!("ORDER BY {} {direction}, url", self.column.unwrap_or(&count))
    }
}
