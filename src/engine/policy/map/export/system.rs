//! Chooses the writer for a system.

use std::sync::Arc;

use super::losses::{Loss, Losses};
use super::{apache, cloudflare, netlify, nginx, redirection};
use crate::engine::policy::map::table::Kind;
use crate::engine::policy::{MapBuilder, Policy, RowCells, When};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    Htaccess,
    NginxHttp,
    NginxServer,
    Netlify,
    Cloudflare,
    Redirection,
}

/// What becomes of a row for missing pages that names one URL.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MissingPages {
    /// It applies only while the page is missing, which not every system can say.
    Checked,
    /// The page is taken to stay missing, so the row always applies.
    Assumed,
}

/// The file for `system`, and what it lacks. The `extra` rows, each with the name of its source,
/// count as if they followed the policy's maps.
pub(crate) fn export(
    policy: &Policy,
    extra: &[(Arc<str>, RowCells)],
    missing: MissingPages,
    system: System,
) -> (String, Vec<Loss>) {
    let (mut policy, mut losses) = (policy.clone(), Losses::default());
    if !extra.is_empty() {
        policy = with_rows(&policy, policy.map_cells().chain(extra.iter().cloned()), &mut losses);
    }
    if let Some(map) = policy.0.map.as_deref().filter(|_| missing == MissingPages::Assumed) {
        let rows = (0..).zip(policy.map_cells()).map(|(id, (file, mut cells))| {
            if map.row(id).traits.kind == Kind::Literal {
                cells.options.when = When::Always;
            }
            (file, cells)
        });
        policy = with_rows(&policy, rows, &mut losses);
    }
    let policy = &policy;
    let text = match system {
        System::Htaccess => apache::write(policy, &mut losses),
        System::NginxHttp => nginx::write(policy, &mut losses).http,
        System::NginxServer => nginx::write(policy, &mut losses).server,
        System::Netlify => netlify::write(policy, &mut losses),
        System::Cloudflare => cloudflare::write(policy, &mut losses),
        System::Redirection => redirection::write(policy, &mut losses),
    };
    (text, losses.into_list(policy))
}

fn with_rows(
    policy: &Policy,
    rows: impl Iterator<Item = (Arc<str>, RowCells)>,
    losses: &mut Losses,
) -> Policy {
    let (mut builder, mut last_file) = (MapBuilder::new(policy), None);
    for (file, cells) in rows {
        if last_file.replace(Arc::clone(&file)).as_ref() != Some(&file) {
            builder.start_file(&file);
        }
        builder.add(cells.line, &cells.row());
    }
    let (policy, problems) = builder.finish();
    for problem in problems.into_iter().filter(|it| it.is_error) {
        losses.setting(format!("{}:{}", problem.key, problem.line), &problem.message);
    }
    policy
}
