//! No two modules import each other, directly or through others.
//!
//! An import is followed through re-exports to the file that defines the item. The rule holds between
//! files, and between the sibling modules of every folder, each with all that is below it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

use crate::support::repository;

type Module = Vec<String>;

#[derive(Default)]
struct File {
    /// Each name that it re-exports, with its path; `*` for a glob.
    exports: Vec<(String, Module)>,
    /// Every path that it imports or spells out.
    paths: Vec<Module>,
}

fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<Module> {
    let with = |name: String| [prefix, &[name]].concat();
    match tree {
        UseTree::Path(path) => leaves(&path.tree, &with(path.ident.to_string())),
        UseTree::Name(name) if name.ident == "self" => vec![prefix.to_vec()],
        UseTree::Name(name) => vec![with(name.ident.to_string())],
        UseTree::Rename(name) => vec![with(name.ident.to_string())],
        UseTree::Glob(_) => vec![with("*".into())],
        UseTree::Group(group) => group.items.iter().flat_map(|tree| leaves(tree, prefix)).collect(),
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        for path in leaves(&item.tree, &[]) {
            match item.vis {
                Visibility::Inherited => self.paths.push(path),
                _ => self.exports.push((path.last().unwrap().clone(), path)),
            }
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// The only inline modules are tests.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

#[derive(Default)]
struct Crate(BTreeMap<Module, File>);

impl Crate {
    fn add(&mut self, module: Module, source: &str) -> Vec<String> {
        let (syntax, mut file) = (syn::parse_file(source).unwrap(), File::default());
        file.visit_file(&syntax);
        self.0.insert(module, file);
        let child = |item: &Item| match item {
            Item::Mod(child) if child.ident != "tests" => Some(child.ident.to_string()),
            _ => None,
        };
        syntax.items.iter().filter_map(child).collect()
    }

    fn read(&mut self, module: Module, folder: &Path) {
        let mut files = ["main.rs", "lib.rs", "mod.rs"].map(|name| folder.join(name)).to_vec();
        files.push(folder.with_extension("rs"));
        let source = files.iter().find_map(|file| fs::read_to_string(file).ok()).unwrap();
        for child in self.add(module.clone(), &source) {
            self.read([&module[..], std::slice::from_ref(&child)].concat(), &folder.join(&child));
        }
    }

    /// The module that defines what `path` names in `here`; none for another crate's item.
    fn resolve(&self, here: &[String], path: &[String], is_first: bool) -> Option<Module> {
        let Some((name, rest)) = path.split_first() else { return Some(here.to_vec()) };
        let child = [here, std::slice::from_ref(name)].concat();
        let exports = &self.0[here].exports;
        match name.as_str() {
            "crate" => self.resolve(&[], rest, false),
            "super" => self.resolve(&here[..here.len() - 1], rest, false),
            _ if self.0.contains_key(&child)
                && (!rest.is_empty() || exports.iter().all(|export| export.0 != *name)) =>
            {
                self.resolve(&child, rest, false)
            }
            _ if is_first => None,
            _ => {
                let named = exports.iter().find(|export| export.0 == *name);
                let globs = exports.iter().filter(|export| export.0 == "*");
                let mut through_globs = globs.filter_map(|(_, glob)| {
                    let module = self.resolve(here, &glob[..glob.len() - 1], true)?;
                    self.resolve(&module, std::slice::from_ref(name), false)
                        .filter(|found| *found != module)
                });
                let found = named.and_then(|export| self.resolve(here, &export.1, true));
                found.or_else(|| through_globs.next()).or(Some(here.to_vec()))
            }
        }
    }

    /// The imports that lie on a circle.
    fn circles(&self) -> BTreeSet<String> {
        let (mut files, mut siblings) = (BTreeSet::new(), BTreeSet::new());
        for (from, file) in &self.0 {
            for to in file.paths.iter().filter_map(|path| self.resolve(from, path, true)) {
                if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    siblings.insert((from[..=depth].join("::"), to[..=depth].join("::")));
                }
                files.extend((to != *from).then(|| (from.join("::"), to.join("::"))));
            }
        }
        let on_circles = |mut edges: BTreeSet<(String, String)>| loop {
            let all = edges.clone();
            edges.retain(|(from, to)| {
                all.iter().any(|edge| edge.0 == *to) && all.iter().any(|edge| edge.1 == *from)
            });
            if edges.len() == all.len() {
                return edges.into_iter().map(|(from, to)| format!("{from} -> {to}"));
            }
        };
        on_circles(files).chain(on_circles(siblings)).collect()
    }
}

#[test]
fn no_module_is_part_of_an_import_circle() {
    for name in ["analysis", "dataset", "model", "plots", "report", "results", "runner", "worker"] {
        let mut modules = Crate::default();
        modules.read(Vec::new(), &repository().join(name).join("src"));
        assert!(modules.0.len() > 5);
        assert_eq!(modules.circles(), BTreeSet::new(), "in {name}");
    }
}

#[test]
fn a_circle_is_found_behind_a_re_export() {
    let mut modules = Crate::default();
    modules.add(vec![], "mod a; mod b; pub use b::B;");
    modules.add(vec!["a".into()], "use crate::B; pub struct A(B);");
    modules.add(vec!["b".into()], "pub struct B(Box<super::a::A>);");
    assert_eq!(Vec::from_iter(modules.circles()), ["a -> b", "b -> a"]);
}
