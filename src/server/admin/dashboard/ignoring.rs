//! The lines of TOML that would ignore a finding.

use crate::engine::url::path_of;

/// For a rule and culprit, on `page` alone if one is given.
pub(super) fn lines(rule: &str, culprit: Option<&str>, page: Option<&str>) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let mut lines = format!("[[ignore]]\nrules = [{}]\n", quoted(rule));
    if let Some(page) = page {
        // A masked segment stands for any.
        let mut path = path_of(page).to_owned();
        while path.contains("**") {
            path = path.replace("**", "*");
        }
        lines += &format!("paths = [{}]\n", quoted(&path));
    }
    if let Some(culprit) = culprit {
        lines += &format!("culprit = {}\n", quoted(culprit));
    }
    lines + "reason = \"\""
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::config::{Purpose, from_text};

    #[test]
    fn the_lines_ignore_their_finding_whatever_it_quotes() {
        let (rule, culprit) = ("META-OUTSIDE-HEAD", "<img alt=\"it's\" src=\\>\n[admin]");
        let page = "https://a.test/confirm/***/ni%C3%B1o/?a=1";
        let text = format!(
            "site.url = 'https://a.test'\n{}",
            super::lines(rule, Some(culprit), Some(page))
        );
        let config = from_text("test", &text, Path::new(""), Purpose::Inspect).unwrap();
        assert!(config.ignores.reason(page, rule, Some(culprit)).is_some());
        assert!(config.ignores.reason("https://a.test/", rule, Some(culprit)).is_none());
    }
}
