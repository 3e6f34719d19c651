//! Runs the commands and queries in every Markdown page.
//!
//! A fenced block's language says what runs it, so a new page or block needs no registering:
//!
//! | Language | Is run |
//! |---|---|
//! | `console`, `http` | on a cluster for the page, and compared with what the page shows |
//! | `sql` | on the demo's table |
//! | `sh` | in the checkout, at a small size, if [`tools`] knows each of its commands |
//! | `text`, `csv`, `json` and their like | never: it is data or output |
//!
//! Any other block needs a comment on the line above it: `<!-- run by FILE -->`, where the file
//! reads the page, or `<!-- needs Kubernetes -->`, `Docker` or `a cloud account`.

mod examples;
mod grafana;
mod pages;
mod sessions;
mod tools;

use self::pages::{Block, all_pages};
pub use self::pages::{blocks, checkout};

const DATA: [&str; 7] = ["", "text", "csv", "json", "jsonl", "yaml", "toml"];
/// A line of data that starts like this is a command or a query after all.
const COMMAND_STARTS: [&str; 7] =
    ["$ ", "quadrat ", "cargo ", "curl ", "docker ", "helm ", "SELECT "];
const NEEDS: [&str; 3] = ["Kubernetes", "Docker", "a cloud account"];

/// Why nothing runs a block that should be run.
fn gap(page: &str, block: &Block) -> Option<String> {
    let Some(mark) = &block.mark else {
        return match &*block.language {
            "console" | "http" | "sql" => None,
            "sh" => (block.commands().iter())
                .find(|command| tools::plan(command).is_none())
                .map(|command| format!("nothing runs `{command}`")),
            language if DATA.contains(&language) => (block.text.lines())
                .find(|line| COMMAND_STARTS.iter().any(|start| line.starts_with(start)))
                .map(|line| format!("`{line}` is not data")),
            language => Some(format!("nothing runs {language}")),
        };
    };
    if let Some(file) = mark.strip_prefix("run by ") {
        let code = std::fs::read_to_string(checkout().join(file)).unwrap_or_default();
        return (!code.contains(page)).then(|| format!("{file} doesn't read this page"));
    }
    let is_known = mark.strip_prefix("needs ").is_some_and(|need| NEEDS.contains(&need));
    (!is_known).then(|| format!("`{mark}` is no mark"))
}

#[test]
fn every_block_is_run_or_says_what_it_needs() {
    let mut gaps = Vec::new();
    for page in all_pages() {
        for block in &page.blocks {
            let located = |gap| format!("{}:{}: {gap}", page.path, block.line);
            gaps.extend(gap(&page.path, block).map(located));
        }
    }
    assert!(gaps.is_empty(), "see tests/manual/mod.rs:\n{}", gaps.join("\n"));
}

#[test]
fn a_block_that_nothing_runs_is_found() {
    let gap_in = |text: &str| gap("docs/recipes.md", &pages::parse(text)[0]);
    for unrun in [
        "```sh\nbench/run\nquadrat up\n```",
        "- In a list:\n\n  ~~~python\n  print()\n  ~~~",
        "```text\n$ quadrat tables\n```",
        "<!-- needs time -->\n```sh\nquadrat up\n```",
        "<!-- needs Docker -->\nNot this one.\n```sh\nquadrat up\n```",
        "<!-- run by tests/main.rs -->\n```sh\nquadrat up\n```",
    ] {
        assert!(gap_in(unrun).is_some(), "{unrun}");
    }
    for excused in ["<!-- needs Docker -->\n", "<!-- run by tests/recipes/mod.rs -->\n\n"] {
        assert_eq!(gap_in(&format!("{excused}```sh\nquadrat up\n```")), None);
    }
}
