//! Lets tests hold our declarations of a library's interface against that library's own headers.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Gives the name of the C type that corresponds to a Rust type.
pub trait CType {
    fn spelling() -> String;
}

macro_rules! spellings {
    ($($type:ty = $c:literal),+) => {
        $(impl $crate::memory::headers::CType for $type {
            fn spelling() -> String {
                $c.into()
            }
        })+
    };
}
pub(crate) use spellings;

spellings!(
    () = "void",
    c_void = "void",
    c_char = "char",
    c_int = "int",
    c_uint = "unsigned",
    usize = "size_t"
);

impl<T: CType> CType for *mut T {
    fn spelling() -> String {
        format!("{}*", T::spelling())
    }
}

impl<T: CType> CType for *const T {
    fn spelling() -> String {
        format!("{} const*", T::spelling())
    }
}

/// A folder of NVIDIA's libraries and headers, as `scripts/install-packages test` fetches them.
pub fn nvidia_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/nvidia/nvidia").join(name);
    assert!(folder.is_dir(), "{} is missing; run `make test`", folder.display());
    folder
}

/// Compiles `body` as a C++ `main` after the `headers`, and runs it. The error is the output of
/// whichever step failed.
pub fn holds(options: &[String], headers: &[&str], body: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("check.cpp"), folder.path().join("check"));
    let includes: String = headers.iter().map(|name| format!("#include <{name}>\n")).collect();
    std::fs::write(&source, format!("{includes}#include <cassert>\nint main() {{\n{body}}}\n"))
        .unwrap();
    let mut compile = Command::new("c++");
    compile.args(options).args(["-w", "-o"]).args([&program, &source]);
    for command in [&mut compile, &mut Command::new(&program)] {
        let output = command.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
    }
    Ok(())
}

pub fn declared(result: &str, name: &str, arguments: &[String]) -> String {
    let arguments = arguments.join(", ");
    format!("static_assert(sizeof(static_cast<{result} (*)({arguments})>({name})));\n")
}

/// C++ that asserts the value of each expression.
pub fn valued(expressions: &[(&str, usize)]) -> String {
    expressions
        .iter()
        .map(|(text, value)| format!("assert((size_t)({text}) == {value});\n"))
        .collect()
}
