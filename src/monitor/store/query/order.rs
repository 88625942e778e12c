//! The order of the lists of redirects and of URLs that are not found.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Requests,
    LastSeen,
    Url,
    Referrers,
}

/// URLs go from A to Z, and counts and times from the greatest, unless the order is reversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    column: Column,
    is_reversed: bool,
}

impl Order {
    /// Reads a column's name, which a minus sign before it reverses.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let column = match name.trim_start_matches('-') {
            "requests" => Column::Requests,
            "last" => Column::LastSeen,
            "url" => Column::Url,
            "referrers" => Column::Referrers,
            _ => return None,
        };
        Some(Self { column, is_reversed: name.starts_with('-') })
    }

    /// The `ORDER BY` clause for the table `list`, whose referrers are in the table `referrers`.
    pub(super) fn sql(self, list: &str, referrers: &str) -> String {
        let value = match self.column {
            Column::Requests => "count".to_owned(),
            Column::LastSeen => "last_seen".to_owned(),
            Column::Url => "url".to_owned(),
            Column::Referrers => {
                format!("(SELECT count(*) FROM {referrers} WHERE parent = {list}.id)")
            }
        };
        let is_ascending = self.is_reversed != (self.column == Column::Url);
        format!("ORDER BY {value} {}, url", if is_ascending { "ASC" } else { "DESC" })
    }
}
