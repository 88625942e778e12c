use super::policy;
use crate::engine::policy::{Policy, TrailingSlash};

fn errors(keys: &str) -> String {
    Policy::from_toml(&format!("site.url = 'https://a.test'\n{keys}")).unwrap_err().to_string()
}

#[test]
fn each_fault_has_its_line_key_and_remedy() {
    for (keys, expected) in [
        ("path.lowercas = true", "line 2: path.lowercas: unknown key; did you mean `lowercase`?"),
        ("[sever]", "line 2: sever: unknown key; did you mean `server`?"),
        (
            "query.zzz = 1",
            "line 2: query.zzz: unknown key; this table takes `remove`, `ignore`, `content`, `sort`",
        ),
        (
            "path.dotted = 'x'",
            "line 2: path.dotted: \"x\" is not a choice; use \"file\" or \"page\"",
        ),
        ("path.dotted = true", "line 2: path.dotted: has the wrong type; write one of"),
        (
            "path.lowercase = 'yes'",
            "line 2: path.lowercase: invalid type: string \"yes\"; write true or false",
        ),
        (
            "site.aliases = 'b.test'",
            "line 2: site.aliases: invalid type: string \"b.test\"; write a list",
        ),
        (
            "site.aliases = ['b.test',\n'https://c.test']",
            "line 3: site.aliases: \"https://c.test\" is a URL",
        ),
        ("site.aliases = ['b.test:1']", "line 2: site.aliases: \"b.test:1\" has a port"),
        (
            "origin.url = 'localhost:80'",
            "line 2: origin.url: \"localhost:80\" does not start with http://",
        ),
        ("origin.url = 'http://a/b'", "line 2: origin.url: \"http://a/b\" has a path"),
        ("origin.url = 'http://u:p@a'", "line 2: origin.url: the URL has a user name"),
        ("redirect.status = 303", "line 2: redirect.status: 303 is not a redirect status"),
        ("redirect.max_age = 5", "line 2: redirect.max_age: \"5\" is not a time"),
        ("redirect.max_age = '1M'", "line 2: redirect.max_age: \"1M\" is not a time"),
        ("redirect.max_age = '11y'", "line 2: redirect.max_age: \"11y\" is over ten years"),
        ("html.hold_time = '0s'", "line 2: html.hold_time: nothing can finish in no time"),
        ("html.hold_bytes = '2GiB'", "line 2: html.hold_bytes: \"2GiB\" is out of range"),
        ("query.remove = ['@trackers']", "line 2: query.remove: \"@trackers\" is not a group"),
        ("query.remove = ['a,b']", "line 2: query.remove: \"a,b\" is not a name"),
        (
            "path.index_files = ['/index.html']",
            "line 2: path.index_files: \"/index.html\" is not a file name",
        ),
        ("[[rule]]\nredirect = 'none'", "line 2: rule[0]: matches nothing"),
        (
            "[[rule]]\npaths = ['/a']\n[[rule]]\npaths = ['b']",
            "line 5: rule[1].paths: \"b\" does not start with a slash",
        ),
        (
            "[[rule]]\npaths = ['/**.pdf']",
            "line 3: rule[0].paths: \"/**.pdf\" has ** inside a segment",
        ),
        ("[[rule]]\npaths = ['/a?b']", "line 3: rule[0].paths: \"/a?b\" is more than a path"),
        ("hsts.preload = true", "line 2: hsts.preload: the preload list would refuse"),
        ("path.lowercase = yes", "line 2: "),
    ] {
        let message = errors(keys);
        assert!(message.starts_with(expected) && !message.contains('\n'), "{keys}: {message}");
    }
}

#[test]
fn all_faults_come_at_once_in_the_files_order() {
    let error =
        Policy::from_toml("[query]\nsort = 1\nremove = ['', '@x']\n[html]\nmod = 'off'\n[site]")
            .unwrap_err();
    let places: Vec<_> =
        error.0.iter().map(|problem| (problem.line, problem.key.as_str())).collect();
    assert_eq!(
        places,
        [
            (2, "query.sort"),
            (3, "query.remove"),
            (3, "query.remove"),
            (5, "html.mod"),
            (6, "site.url")
        ]
    );
    let endless: String = (0..500).map(|index| format!("key{index} = 1\n")).collect();
    assert_eq!(errors(&endless).lines().count(), 100);
}

#[test]
fn values_work_in_any_letter_case() {
    let policy = policy(
        "preset = 'WordPress'\n[path]\ntrailing_slash = 'Remove'\n[html]\nhold_time = '2S'\nhold_bytes = '2kib'",
    );
    let settings = policy.settings("/", None);
    assert_eq!(
        (settings.trailing_slash(), settings.hold_time().as_secs(), settings.hold_bytes()),
        (TrailingSlash::Remove, 2, 2048)
    );
}

#[test]
fn dropping_a_name_that_selects_content_is_doubted_or_refused() {
    for list in ["remove = ['*']", "ignore = ['ID']", "remove = ['pa*']", "ignore = ['p']"] {
        assert_eq!(policy(&format!("[query]\n{list}")).warnings().len(), 1, "{list}");
    }
    assert!(
        policy("preset = 'wordpress'\n[query]\nremove = ['@tracking', 'sid']")
            .warnings()
            .is_empty()
    );
    for keys in [
        "query = { remove = ['SKU'], content = ['sku'] }",
        "site.preset = 'wordpress'\nquery.remove = ['P']",
        "query = { ignore = ['filter_size'], content = ['filter_*'] }",
        "site.preset = 'wordpress'\nquery.ignore = ['m*']",
        "query.content = ['sku']\nrule = [{ paths = ['/a'], query.remove = ['sk*'] }]",
    ] {
        assert!(errors(keys).contains("which `query.content` says selects content"), "{keys}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_told_what_to_be() {
    for (keys, wanted) in [
        ("html.hold_time = true", "write a time in quotes"),
        ("path = 1", "write a table with its own keys"),
    ] {
        assert!(errors(keys).contains(wanted), "{}", errors(keys));
    }
}

#[test]
fn hsts_preload_needs_subdomains_and_a_year() {
    for keys in ["", ", include_subdomains = true, max_age = '364d'"] {
        assert!(errors(&format!("hsts = {{ preload = true{keys} }}")).contains("hsts.preload"));
    }
    policy("[hsts]\npreload = true\ninclude_subdomains = true\nmax_age = '365d'");
    policy("[hsts]\nmax_age = '1d'");
}
