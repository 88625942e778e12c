//! Translates a PCRE, which may match anywhere in its subject, into a part of a row's expression.

use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSetItem, Span};

/// What a translated expression is matched against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Everything from here to the end of the text.
    Rest,
    /// A path that a query follows. The expression takes the whole path, and no `?`.
    PathBeforeQuery,
}

/// An expression without `^`, which matches from the start of its subject.
pub(crate) struct Translation {
    /// Skips the text before the match.
    pub(crate) before: &'static str,
    pub(crate) body: String,
    /// Skips the text after the match.
    pub(crate) after: &'static str,
    /// How many groups it has, without group 0.
    pub(crate) groups: usize,
    /// The groups that now take skipped text too, as group 1 of `(^|&)id=7` does.
    pub(crate) widened: Vec<usize>,
}

/// The error is the cause in a few words.
pub(crate) fn translate(written: &str, subject: Subject) -> Result<Translation, String> {
    let tree = ast::parse::Parser::new().parse(written).map_err(|it| it.kind().to_string())?;
    let edits = Edits { written, subject, list: Vec::new(), groups: 0, widened: Vec::new() };
    let mut edits = ast::visit(&tree, edits)?;
    let before = edits.pin(&tree, Side::Start)?;
    let after = if subject == Subject::Rest { "" } else { edits.pin(&tree, Side::End)? };

    // At one offset, an insertion comes before the text that is replaced there.
    edits.list.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut body, mut copied) = (String::new(), 0);
    for (range, text) in &edits.list {
        body.extend([written.get(copied..range.start).unwrap_or_default(), text]);
        copied = range.end;
    }
    body.push_str(&written[copied..]);
    if matches!(tree, Ast::Alternation(_)) {
        body = format!("(?:{body})");
    }
    Ok(Translation { before, body, after, groups: edits.groups, widened: edits.widened })
}

/// An expression that matches at least what an untranslatable one does: its fixed start, if any.
pub(crate) fn loosen(written: &str) -> String {
    let Some(rest) = written.strip_prefix('^').filter(|_| !has_outer_choice(written)) else {
        return "^".to_owned();
    };
    let end = rest.find(|it: char| !it.is_alphanumeric() && !"/-_".contains(it));
    let (fixed, rest) = rest.split_at(end.unwrap_or(rest.len()));
    let mut start = ["^", fixed].concat();
    if rest.starts_with(['?', '*', '{']) && !fixed.is_empty() {
        start.pop();
    }
    start
}

/// Whether there may be a `|` outside all parentheses.
fn has_outer_choice(written: &str) -> bool {
    let (mut depth, mut is_in_class, mut letters) = (0, false, written.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            '[' | ']' => is_in_class = letter == '[',
            _ if is_in_class => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth <= 0 => return true,
            _ => {}
        }
    }
    false
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
}

impl Side {
    fn is_anchor(self, node: &Ast) -> bool {
        let Ast::Assertion(assertion) = node else { return false };
        match assertion.kind {
            AssertionKind::StartLine | AssertionKind::StartText => self == Self::Start,
            AssertionKind::EndLine | AssertionKind::EndText => self == Self::End,
            _ => false,
        }
    }

    fn has_anchor(self, node: &Ast) -> bool {
        match node {
            Ast::Group(group) => self.has_anchor(&group.ast),
            Ast::Repetition(repetition) => self.has_anchor(&repetition.ast),
            Ast::Concat(concat) => concat.asts.iter().any(|it| self.has_anchor(it)),
            Ast::Alternation(choices) => choices.asts.iter().any(|it| self.has_anchor(it)),
            _ => self.is_anchor(node),
        }
    }
}

/// Collects the replacements that turn the PCRE into Rust's syntax.
struct Edits<'a> {
    written: &'a str,
    subject: Subject,
    list: Vec<(std::ops::Range<usize>, String)>,
    groups: usize,
    widened: Vec<usize>,
}

impl Edits<'_> {
    fn replace(&mut self, span: &Span, text: impl Into<String>) {
        self.list.push((span.start.offset..span.end.offset, text.into()));
    }

    fn insert(&mut self, offset: usize, text: &str) {
        self.list.push((offset..offset, text.to_owned()));
    }

    fn skip(&self, side: Side) -> &'static str {
        match (self.subject, side) {
            (Subject::Rest, _) => ".*?",
            (Subject::PathBeforeQuery, Side::Start) => "[^?]*?",
            (Subject::PathBeforeQuery, Side::End) => "[^?]*",
        }
    }

    /// Anchors the expression at this side of its subject. Returns the wildcard that must be added
    /// there, if any.
    fn pin(&mut self, tree: &Ast, side: Side) -> Result<&'static str, String> {
        if !side.has_anchor(tree) {
            return Ok(self.skip(side));
        }
        if self.pin_within(tree, side)? {
            self.widened.push(0);
        }
        Ok("")
    }

    /// Drops each anchor, and lets each choice without one skip text. True if there is such a choice.
    fn pin_within(&mut self, node: &Ast, side: Side) -> Result<bool, String> {
        let misplaced = || "it has ^ or $ in the middle".to_owned();
        match node {
            _ if side.is_anchor(node) => {
                self.replace(node.span(), "");
                Ok(false)
            }
            _ if !side.has_anchor(node) => {
                let edge = if side == Side::Start { node.span().start } else { node.span().end };
                self.insert(edge.offset, self.skip(side));
                Ok(true)
            }
            Ast::Group(group) => {
                let is_widened = self.pin_within(&group.ast, side)?;
                let index = group.capture_index().filter(|_| is_widened);
                self.widened.extend(index.map(|it| it as usize));
                Ok(is_widened)
            }
            Ast::Alternation(choices) => {
                choices.asts.iter().try_fold(false, |any, it| Ok(self.pin_within(it, side)? || any))
            }
            Ast::Concat(concat) => {
                let mut parts = concat.asts.iter().filter(|it| !matches!(it, Ast::Flags(_)));
                let outer = if side == Side::Start { parts.next() } else { parts.next_back() };
                if parts.any(|it| side.has_anchor(it)) {
                    return Err(misplaced());
                }
                self.pin_within(outer.ok_or_else(misplaced)?, side)
            }
            _ => Err(misplaced()),
        }
    }

    /// PCRE's `\w` and `\d` are ASCII only. `and` goes inside the brackets.
    fn class(&mut self, class: &ast::ClassPerl, and: &str) {
        let name = match class.kind {
            ClassPerlKind::Word => "word",
            ClassPerlKind::Digit => "digit",
            ClassPerlKind::Space => "space",
        };
        match (class.negated, &class.kind) {
            (false, ClassPerlKind::Digit) => self.replace(&class.span, "[0-9]"),
            (false, _) => self.replace(&class.span, format!("[[:{name}:]]")),
            (true, _) => self.replace(&class.span, format!("[[:^{name}:]{and}]")),
        }
    }
}

fn check_literal(literal: &ast::Literal) -> Result<(), String> {
    if matches!(literal.kind, ast::LiteralKind::HexFixed(_)) && !literal.c.is_ascii() {
        return Err("it names single bytes; write the letters themselves".to_owned());
    }
    Ok(())
}

impl ast::Visitor for Edits<'_> {
    type Output = Self;
    type Err = String;

    fn finish(self) -> Result<Self, String> {
        Ok(self)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        let stops_at_query = self.subject == Subject::PathBeforeQuery;
        match node {
            Ast::Group(group) => self.groups += usize::from(group.is_capturing()),
            // To PCRE, `\<` and `\>` are the plain characters.
            Ast::Assertion(it)
                if matches!(
                    it.kind,
                    AssertionKind::WordBoundaryStartAngle | AssertionKind::WordBoundaryEndAngle
                ) =>
            {
                let sign = &self.written[it.span.start.offset + 1..it.span.end.offset];
                self.replace(&it.span, sign);
            }
            Ast::Dot(span) if stops_at_query => self.replace(span, "[^?]"),
            Ast::ClassBracketed(class) if stops_at_query && class.negated => {
                self.insert(class.span.start.offset, "[");
                self.insert(class.span.end.offset, "&&[^?]]");
            }
            Ast::ClassPerl(class) => self.class(class, if stops_at_query { "&&[^?]" } else { "" }),
            // A map would unescape a bare `%20`, and Apache does not.
            Ast::Literal(literal) if literal.c == '%' => self.replace(&literal.span, "[%]"),
            Ast::Literal(literal) => check_literal(literal)?,
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        match item {
            ClassSetItem::Perl(class) => self.class(class, ""),
            ClassSetItem::Literal(literal) => check_literal(literal)?,
            ClassSetItem::Range(range) => check_literal(&range.end)?,
            _ => {}
        }
        Ok(())
    }
}
