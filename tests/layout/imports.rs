//! Reads which paths a crate's modules name, and finds the folders that import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use walkdir::WalkDir;

/// Such as `["scan", "aggregate"]`. The crate's root is the empty one.
type ModulePath = Vec<String>;

/// A crate's code without its tests and comments, by each file's path under `src`.
pub struct Sources(pub BTreeMap<String, String>);

impl Sources {
    pub fn read(src: &Path) -> Self {
        let files = WalkDir::new(src).into_iter().filter_map(|entry| {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(src).unwrap().to_str().unwrap().to_owned();
            let is_test = module_of(&name).contains(&"tests".into());
            (name.ends_with(".rs") && !is_test)
                .then(|| (name, std::fs::read_to_string(path).unwrap()))
        });
        Self::of(files)
    }

    pub fn of(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let without_tests = |code: String| {
            let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = code.split("#[cfg(test)]\n#[").next().unwrap();
            code.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
        };
        Self(files.into_iter().map(|(name, code)| (name, without_tests(code))).collect())
    }

    /// The imports between folders that are part of a circle. A folder within another counts apart
    /// from it, and so does each file directly under `src`.
    pub fn circular_imports(&self) -> Vec<String> {
        let modules: BTreeMap<_, _> = self.0.keys().map(|file| (module_of(file), file)).collect();
        let mut imports = BTreeMap::new();
        for (module, file) in &modules {
            for path in paths(&self.0[*file]) {
                let Some(target) = self.resolve(&modules, module, &path) else { continue };
                let (from, to) = (folder_of(file), folder_of(modules[&target]));
                if from != to {
                    imports.insert((from, to), format!("{file} uses {path}"));
                }
            }
        }
        let leads_to = |start: &str, goal: &str| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(folder) = pending.pop() {
                let next = imports.keys().filter(|(from, _)| *from == folder).map(|(_, to)| *to);
                pending.extend(next.filter(|to| seen.insert(*to)));
            }
            seen.contains(goal)
        };
        let are_files = |from: &str, to: &str| from.ends_with(".rs") && to.ends_with(".rs");
        let circular = imports.iter().filter(|((a, b), _)| !are_files(a, b) && leads_to(b, a));
        circular.map(|(_, import)| import.clone()).collect()
    }

    /// The module that `path` names something of, if it is in this crate.
    fn resolve(
        &self,
        modules: &BTreeMap<ModulePath, &String>,
        from: &ModulePath,
        path: &str,
    ) -> Option<ModulePath> {
        let mut module = from.clone();
        for (position, name) in path.split("::").enumerate() {
            let child = [&module[..], &[name.to_owned()]].concat();
            match name {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if modules.contains_key(&child) => module = child,
                _ if position == 0 => return None,
                // What the root only passes on belongs to the module that defines it.
                _ if module.is_empty() && !from.is_empty() => {
                    let in_root = paths(&self.0[modules[&module]]);
                    let origin = in_root.iter().find(|it| it.ends_with(&format!("::{name}")));
                    return origin
                        .map_or(Some(module.clone()), |it| self.resolve(modules, &module, it));
                }
                _ => break,
            }
        }
        Some(module)
    }
}

fn module_of(file: &str) -> ModulePath {
    let names = file.trim_end_matches(".rs").split('/');
    names.filter(|name| !["mod", "lib", "main"].contains(name)).map(Into::into).collect()
}

fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(folder, _)| folder)
}

/// Every path that has a `::`, with `a::{b, c}` written out as `a::b` and `a::c`.
pub fn paths(code: &str) -> Vec<String> {
    let (mut found, mut word, mut prefixes) = (Vec::new(), String::new(), Vec::<String>::new());
    for character in code.chars().chain([' ']) {
        if character.is_alphanumeric() || "_:".contains(character) {
            word.push(character);
            continue;
        }
        let prefix = prefixes.last().map_or("", String::as_str);
        let path = format!("{prefix}{word}");
        match character {
            '{' if word.ends_with("::") => prefixes.push(path),
            _ if !word.is_empty() && path.contains("::") => found.push(path),
            _ => {}
        }
        if character == '}' {
            prefixes.pop();
        }
        word.clear();
    }
    found
}
