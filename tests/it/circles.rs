//! No source files import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};

use crate::repository::{files, root};

/// A module's path from the crate's root.
type Module = Vec<String>;

struct Sources(BTreeMap<Module, String>);

impl Sources {
    fn read() -> Self {
        let sources = files("src/**/*.rs").into_iter().filter_map(|(path, text)| {
            let path = path.strip_prefix(root().join("src")).unwrap().with_extension("");
            let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
            let module: Module = names.filter(|name| name != "mod" && name != "lib").collect();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
            let is_test = module.iter().any(|name| name == "tests");
            (!is_test).then(|| (module, lines.collect::<Vec<_>>().join("\n")))
        });
        Self(sources.collect())
    }

    /// The files whose items `module` uses. A re-export is no use.
    fn imports(&self, module: &Module) -> BTreeSet<Module> {
        let statements = self.0[module].split(';').filter(|it| !is_re_export(it));
        let owners = statements.flat_map(paths).filter_map(|path| self.owner(module, &path));
        owners.filter(|owner| owner != module).collect()
    }

    /// The file that defines what `path` names, when it is written in `from`.
    fn owner(&self, from: &Module, path: &[String]) -> Option<Module> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => {
                    let mut exported =
                        self.0[&at].split(';').filter(|it| is_re_export(it)).flat_map(paths);
                    let source = exported.find(|path| path.last() == Some(name));
                    return source.map_or(Some(at.clone()), |path| self.owner(&at, &path));
                }
            }
        }
        Some(at)
    }
}

fn is_re_export(statement: &str) -> bool {
    statement.lines().any(|line| line.starts_with("pub") && line.contains(" use "))
}

/// Every path of two names or more, with `a::{b, c}` spelled out.
fn paths(code: &str) -> Vec<Vec<String>> {
    let (mut found, mut prefixes, mut path) = (Vec::new(), vec![Vec::new()], Vec::new());
    let code = code.replace("::{", "\u{1}").replace("::", "\u{2}") + " ";
    for piece in code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let end = piece.chars().last().unwrap();
        let name = piece.strip_suffix(end).filter(|name| !name.is_empty());
        path.extend(name.map(str::to_owned));
        if end == '\u{2}' {
            continue;
        }
        let whole = [prefixes.last().unwrap().clone(), std::mem::take(&mut path)].concat();
        if end == '\u{1}' {
            prefixes.push(whole);
        } else if name.is_some() && whole.len() > 1 {
            found.push(whole);
        }
        if end == '}' && prefixes.len() > 1 {
            prefixes.pop();
        }
    }
    found
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = Sources::read();
    let graph: BTreeMap<_, _> =
        sources.0.keys().map(|it| (it.clone(), sources.imports(it))).collect();
    assert!(graph[&vec!["proxy".into(), "service".into()]].contains(&vec![
        "proxy".into(),
        "client".into(),
        "connect".into()
    ]));
    let reaches_itself = |start: &&Module| {
        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(&graph[*start]));
        while let Some(module) = next.pop() {
            next.extend(graph[module].iter().filter(|_| !reached.contains(module)));
            reached.insert(module);
        }
        reached.contains(start)
    };
    let circling = Vec::from_iter(graph.keys().filter(reaches_itself).map(|it| it.join("::")));
    assert!(circling.is_empty(), "these files are in a circle: {circling:?}");
}
