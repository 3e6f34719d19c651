//! Finds the pages, and their fenced blocks.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

pub struct Page {
    /// From the checkout's root.
    pub path: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// Of the opening fence, from 1.
    pub line: usize,
    pub language: String,
    /// What the comment above it says.
    pub mark: Option<String>,
    pub text: String,
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The contents of a page's blocks in one language, marked or not.
#[track_caller]
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let blocks = Page::read(page).blocks.into_iter().filter(|block| block.language == language);
    let found: Vec<_> = blocks.map(|block| block.text).collect();
    assert!(!found.is_empty(), "{page} has no {language} block");
    found
}

pub fn all_pages() -> Vec<Page> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target")
    };
    let entries = WalkDir::new(checkout()).sort_by_file_name().into_iter().filter_entry(is_ours);
    let files = entries.map(|entry| entry.unwrap().into_path());
    let pages: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
        .map(|file| Page::read(file.strip_prefix(checkout()).unwrap().to_str().unwrap()))
        .collect();
    assert!(pages.iter().any(|page| page.path == "docs/cli.md"));
    pages
}

impl Page {
    fn read(path: &str) -> Self {
        let text = std::fs::read_to_string(checkout().join(path)).unwrap();
        Self { path: path.to_owned(), blocks: parse(&text) }
    }

    pub fn unmarked(&self, language: &str) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(move |block| block.language == language && block.mark.is_none())
    }
}

impl Block {
    /// The commands of a shell script, each on one line and without its comment.
    pub fn commands(&self) -> Vec<String> {
        let joined = self.text.replace("\\\n", "");
        let lines = joined.lines().map(|line| line.split(" # ").next().unwrap().trim());
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
    }
}

pub fn parse(page: &str) -> Vec<Block> {
    let (mut blocks, mut above) = (Vec::new(), "");
    let mut lines = page.lines().zip(1..);
    while let Some((whole, line)) = lines.next() {
        let opening = whole.trim();
        if !["```", "~~~"].iter().any(|fence| opening.starts_with(fence)) {
            above = if opening.is_empty() { above } else { opening };
            continue;
        }
        let language = opening.trim_start_matches(['`', '~']);
        let fence = &opening[..opening.len() - language.len()];
        let indent = &whole[..whole.len() - whole.trim_start().len()];
        let inside = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != fence);
        let text = inside.map(|text| format!("{}\n", text.strip_prefix(indent).unwrap_or(text)));
        let comment = std::mem::take(&mut above).strip_prefix("<!--");
        let mark = comment.and_then(|it| it.strip_suffix("-->")).map(|it| it.trim().to_owned());
        blocks.push(Block { line, language: language.trim().into(), mark, text: text.collect() });
    }
    blocks
}
