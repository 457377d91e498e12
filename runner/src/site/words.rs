//! Reads command-line arguments from a site file.

use anyhow::Result;

use crate::yaml::Node;

/// Rejects a comma that was probably meant as part of one argument. YAML reads
/// `[--mca, btl, self,tcp]` as four items, where the user meant `self,tcp` to be one.
fn check_commas(items: Vec<Node>) -> Result<Vec<Node>> {
    let is_spaced = items.iter().skip(1).any(|item| !item.follows_bare_comma());
    for pair in items.windows(2).filter(|pair| pair[1].follows_bare_comma()) {
        if let (Some(before), Some(after)) = (pair[0].scalar(), pair[1].scalar())
            && !after.starts_with('-')
            && (before.contains([' ', '=']) || (is_spaced && !before.starts_with('-')))
        {
            return Err(pair[1].error(format!("the comma in `{before},{after}` parts two arguments; quote them to make one, or put a space after it")));
        }
    }
    Ok(items)
}

/// Reads command-line arguments from a list, or from one string that is split as a shell would.
pub fn words(node: Option<Node>) -> Result<Vec<String>> {
    let Some(node) = node.filter(|node| !node.is_null()) else { return Ok(Vec::new()) };
    let split =
        |node: Node| node.parse(|line| shlex::split(line).ok_or("a quote is not closed".into()));
    let item = |item: Node| match item.word()? {
        // An option never has a space in its name, so `--mca pml ob1` is three words.
        word if word.starts_with('-')
            && word.split('=').next().is_some_and(|name| name.contains(' ')) =>
        {
            split(item)
        }
        word => Ok(vec![word]),
    };
    match node.list() {
        Some(items) => {
            Ok(check_commas(items)?.into_iter().map(item).collect::<Result<Vec<_>>>()?.concat())
        }
        None => split(node),
    }
}
