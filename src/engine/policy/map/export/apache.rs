//! Prints a program for mod_rewrite, as a block for the top of `.htaccess`.
//!
//! The answer is kept in an environment variable. Rules jump ahead with the flag `S`, since `L`
//! would also skip the rules below the block, such as WordPress's own.

use super::losses::Losses;
use super::pcre::plain;
use super::program::{Action, Lookup, Method, Page, Program, host};
use crate::engine::policy::Policy;
use crate::engine::policy::map::file::foreign::own::Block;
use crate::engine::policy::map::fill::marked_group;
use crate::engine::url::with_query;

const URL: &str = "%{ENV:CANONRY_URL}";
const ANSWER: &str = "%{ENV:CANONRY_ANSWER}";
const PORT: &str = r"\.?(?::\d+)?$";

/// The places that a rule can jump to, in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Get,
    Edits,
    End,
}

enum Line {
    /// Conditions, and a rule up to its last flag.
    Rule {
        text: String,
        jump: Option<Label>,
    },
    Label(Label),
    Comment(String),
}

#[derive(Default)]
struct Script(Vec<Line>);

pub(super) fn write(policy: &Policy, losses: &mut Losses) -> String {
    let (program, mut script, mut block) =
        (Program::new(policy, losses), Script::default(), Block::new(policy));
    script.comment("Only a visitor's own request for this site is looked at.");
    let mut foreign =
        vec!["%{ENV:REDIRECT_STATUS} . [OR]".to_owned(), "%{IS_SUBREQ} =true".to_owned()];
    if let Some(hosts) = &program.hosts {
        foreign.insert(0, format!("%{{HTTP_HOST}} !^{hosts}{PORT} [NC,OR]"));
    }
    script.jump(&foreign, Label::End);
    script.set(&[r"%{THE_REQUEST} ^\S+\s+(?:\w+://[^/]*)?(/\S*)".to_owned()], "URL:%1", None);
    script.jump(&[format!("{URL} ^$")], Label::End);
    script.jump(&["%{REQUEST_METHOD} ^(?:GET|HEAD)$".to_owned()], Label::Get);
    for (method, label) in [(&program.other, Label::Get), (&program.get, Label::Edits)] {
        script.comment(if label == Label::Get {
            "Methods other than GET and HEAD"
        } else {
            "GET and HEAD"
        });
        script.method(method, policy, &mut block, losses);
        script.0.push(Line::Label(label));
    }
    script.finish(&program, policy);
    script.0.push(Line::Label(Label::End));
    block.finish(&format!(
        "<IfModule mod_rewrite.c>\nRewriteEngine On\n{}</IfModule>\n",
        script.text()
    ))
}

impl Script {
    fn comment(&mut self, text: &str) {
        self.0.push(Line::Comment(format!("# {text}\n")));
    }

    /// `rule` ends with its flags, but without their closing bracket.
    fn rule(&mut self, conditions: &[String], rule: &str, jump: Option<Label>) {
        let conditions: String =
            conditions.iter().map(|it| format!("RewriteCond {it}\n")).collect();
        self.0.push(Line::Rule { text: format!("{conditions}RewriteRule {rule}"), jump });
    }

    fn jump(&mut self, conditions: &[String], label: Label) {
        self.rule(conditions, "^ - [", Some(label));
    }

    fn set(&mut self, conditions: &[String], assignment: &str, jump: Option<Label>) {
        self.rule(conditions, &format!("^ - [E=CANONRY_{assignment}"), jump);
    }

    /// A flag cannot hold a comma or a space, so one more condition puts the answer together.
    fn answer(&mut self, conditions: &[String], answer: &str, jump: Option<Label>) {
        self.set(&[conditions, &[format!("\"{answer}\" ^(.*)$")]].concat(), "ANSWER:%1", jump);
    }

    fn method(
        &mut self,
        method: &Method,
        policy: &Policy,
        block: &mut Block<'_>,
        losses: &mut Losses,
    ) {
        for lookup in &method.lookups {
            if let Some(id) = lookup.id {
                if lookup.regex.split(r"\?").next().is_some_and(|it| it.contains("%2F")) {
                    losses.part(
                        id,
                        "Apache answers a path with %2F by 404, unless AllowEncodedSlashes is set",
                    );
                }
                if matches!(&lookup.action, Action::Go { to, .. } if is_unknown_scheme(to)) {
                    losses.row(id, "mod_rewrite would take its target for a path");
                    continue;
                }
                self.0.extend(block.comment(id).map(Line::Comment));
            }
            if lookup.page.as_ref().is_none_or(|page| !self.plain_page(lookup, page, policy)) {
                let flag = if lookup.ignores_case { " [NC]" } else { "" };
                let hosts = lookup.host.iter().map(|it| format!("%{{HTTP_HOST}} ^{it}{PORT} [NC]"));
                let conditions =
                    Vec::from_iter(hosts.chain([format!("{URL} ^{}{flag}", lookup.regex)]));
                self.act(&conditions, &lookup.action);
            }
        }
        self.act(&[], &method.default);
    }

    /// Writes the usual one-line rule for a page that has moved or is gone, if that can say it.
    fn plain_page(&mut self, lookup: &Lookup, page: &Page, policy: &Policy) -> bool {
        let (target, flags) = match &lookup.action {
            Action::Gone(status) => ("-".to_owned(), format!("R={},L", status.as_u16())),
            Action::Go { status, to, adds_query, .. } if !to.contains('#') => {
                let (origin, status) =
                    (if to.starts_with('/') { policy.origin() } else { "" }, status.as_u16());
                (
                    [origin, &target(to)].concat(),
                    format!("R={status},L,NE,{}", if *adds_query { "QSA" } else { "QSD" }),
                )
            }
            _ => return false,
        };
        if target != "-" && !target.starts_with("http") {
            return false;
        }
        let path = if page.any_slash { page.path.trim_end_matches('/') } else { &page.path };
        let spell = |letter: char| if letter == '-' { "-".to_owned() } else { plain(letter) };
        let path: String = path.chars().skip(1).map(spell).collect();
        let (slash, case) =
            (if page.any_slash { "/?" } else { "" }, if lookup.ignores_case { ",NC" } else { "" });
        let conditions = Vec::from_iter((!page.any_query).then(|| "%{QUERY_STRING} ^$".to_owned()));
        self.rule(&conditions, &format!("\"^{path}{slash}$\" {target} [{flags}{case}"), None);
        true
    }

    fn act(&mut self, conditions: &[String], action: &Action) {
        match action {
            Action::Pass => self.jump(conditions, Label::End),
            Action::Gone(status) => {
                self.rule(conditions, &format!("^ - [R={},L", status.as_u16()), None)
            }
            Action::Try { status, spelling } => {
                self.answer(
                    conditions,
                    &format!("{} try{spelling} {URL}", status.as_u16()),
                    Some(Label::Edits),
                );
            }
            Action::Go { status, spelling, to, adds_query } => {
                let (start, to) = (format!("{} go{spelling}", status.as_u16()), target(to));
                if *adds_query {
                    // Its own condition comes first, since the target uses the groups of the last.
                    let with = [&["%{QUERY_STRING} .".to_owned()], conditions].concat();
                    self.answer(
                        &with,
                        &format!("{start} {}", with_query(&to, "%{QUERY_STRING}")),
                        Some(Label::Edits),
                    );
                }
                self.answer(conditions, &format!("{start} {to}"), Some(Label::Edits));
            }
        }
    }

    fn finish(&mut self, program: &Program, policy: &Policy) {
        self.comment("The target's path is spelled as the policy says.");
        if let Some(regex) = program.slash_removals() {
            self.answer(
                &["%{REQUEST_FILENAME} -d".to_owned(), format!("{ANSWER} {regex}")],
                "%1 try0 %2",
                None,
            );
        }
        for (regex, number, between) in program.edits() {
            self.answer(
                &[format!("{ANSWER} {regex}")],
                &format!("%1 go{number} %2{between}%3"),
                None,
            );
        }
        self.comment("The request's own URL stays, unless its scheme or host is wrong. A proxy in front may state the scheme.");
        let stated = "%{HTTP:X-Forwarded-Proto};%{HTTP:Forwarded};%{HTTPS}";
        let is_https = "^(?:https|;.*proto=\\x22?https|;(?!.*proto=).*;on$)";
        let scheme =
            format!("{stated} {}{is_https} [NC,NV]", if policy.is_https() { "" } else { "!" });
        let own_host = format!(r"%{{HTTP_HOST}} ^{}(?::\d+)?$ [NC]", host(policy.host()));
        self.jump(&[format!(r"{ANSWER} ^\d+\stry"), scheme, own_host], Label::End);
        self.comment("The redirect");
        for status in
            program.statuses().iter().filter(|it| it.is_redirection()).map(|it| it.as_u16())
        {
            for (start, origin) in [("/", policy.origin()), ("[^/]", "")] {
                let found =
                    |rest: &str| [format!(r"{ANSWER} ^{status}\s\w+\s({start}[^?]*){rest}$")];
                self.rule(&found(""), &format!("^ {origin}%1 [R={status},L,NE,QSD"), None);
                self.rule(&found(r"\?(.*)"), &format!("^ {origin}%1?%2 [R={status},L,NE"), None);
            }
        }
    }

    fn text(&self) -> String {
        let (mut rules, mut places) = (0, [0; 3]);
        for line in &self.0 {
            match line {
                Line::Rule { .. } => rules += 1,
                Line::Label(label) => places[*label as usize] = rules,
                Line::Comment(_) => {}
            }
        }
        let (mut out, mut rules) = (String::new(), 0);
        for line in &self.0 {
            match line {
                Line::Rule { text, jump } => {
                    rules += 1;
                    let comma = if text.ends_with('[') { "" } else { "," };
                    let skip = jump.map(|it| format!("{comma}S={}", places[it as usize] - rules));
                    out.extend([text, &skip.unwrap_or_default(), "]\n"]);
                }
                Line::Comment(text) => out.push_str(text),
                Line::Label(_) => {}
            }
        }
        out
    }
}

fn is_unknown_scheme(to: &str) -> bool {
    to.split_once(':').is_some_and(|it| ["tel", "sms"].contains(&&*it.0.to_ascii_lowercase()))
}

/// A target in mod_rewrite's syntax. It holds no space or double quote, since those are escaped in a URL.
fn target(to: &str) -> String {
    let spell = |letter: char| match marked_group(letter) {
        Some(group) => format!("%{group}"),
        None if matches!(letter, '%' | '$' | '\\') => format!("\\{letter}"),
        None => letter.to_string(),
    };
    to.chars().map(spell).collect()
}
