//! Reads and changes the library's settings, which the standard calls control variables, through its tool
//! interface (MPI_T).
//!
//! They must be listed before `MPI_Init`. Afterwards Open MPI has unloaded the components that the
//! job does not use: it no longer knows their settings, and reading some others crashes it.

use std::ffi::{CString, c_int};
use std::sync::Once;
use std::{env, mem, ptr};

use halobench_model::protocol::ControlVariable;
use halobench_model::{Unavailable, unavailable};
use mpi::ffi;

use super::{Handle, call, constant, text};

/// Open MPI copies a text value whole, whatever length it announced. Linux limits an environment
/// variable, from which such a value may come, to 128 KiB.
const VALUE_BYTES: usize = 256 << 10;
/// `MPI_T_BIND_NO_OBJECT` in Open MPI and in MPICH. The generated bindings give that constant a
/// different name in each library.
const BOUND_TO_NO_OBJECT: [c_int; 2] = [0, 9700];

/// A setting whose value cannot be decoded yet, because only an initialised MPI can tell the name
/// of its datatype.
pub struct UndecodedSetting {
    described: ControlVariable,
    datatype: ffi::MPI_Datatype,
    /// The first eight bytes of the value, and all of it read as text.
    value: Option<([u8; 8], String)>,
}

/// The values and names of an enumeration. A null handle, or one that is refused, gives none.
fn choices(enumeration: ffi::MPI_T_enum) -> Vec<(c_int, String)> {
    let (mut count, mut name) = (0, [0_u8; 256]);
    if enumeration.is_null() {
        return Vec::new();
    }
    // SAFETY: the handle comes from the library, and `name` has the length that is passed.
    unsafe {
        ffi::MPI_T_enum_get_info(enumeration, &mut count, name.as_mut_ptr().cast(), &mut 255)
    };
    let item = |index| {
        let mut number = 0;
        // SAFETY: as above, and `index` is less than the number of items.
        let status = unsafe {
            ffi::MPI_T_enum_get_item(
                enumeration,
                index,
                &mut number,
                name.as_mut_ptr().cast(),
                &mut 255,
            )
        };
        (status == 0).then(|| (number, text(&name)))
    };
    (0..count).filter_map(item).collect()
}

fn read_value(index: c_int, buffer: &mut [u8]) -> Option<([u8; 8], String)> {
    let (mut handle, mut count) = (ptr::null_mut(), 0);
    buffer[..8].fill(0);
    // SAFETY: the setting is bound to no MPI object, so it needs no object handle. The buffer holds
    // `count` elements of any basic type, and the handle is freed only if it was allocated.
    let is_read = unsafe {
        ffi::MPI_T_cvar_handle_alloc(index, ptr::null_mut(), &mut handle, &mut count) == 0 && {
            let fits = count as usize * 8 < buffer.len();
            let is_read = fits && ffi::MPI_T_cvar_read(handle, buffer.as_mut_ptr().cast()) == 0;
            ffi::MPI_T_cvar_handle_free(&mut handle);
            is_read
        }
    };
    is_read.then(|| (buffer[..8].try_into().expect("eight bytes"), text(buffer)))
}

fn read_setting(index: c_int, buffer: &mut [u8]) -> Option<UndecodedSetting> {
    let (mut name, mut help) = ([0_u8; 256], [0_u8; 4096]);
    let (mut datatype, mut enumeration) = (ffi::MPI_Datatype::blank(), ptr::null_mut());
    let (mut verbosity, mut binding, mut scope) = (0, 0, 0);
    // SAFETY: both buffers are longer than the lengths that are passed, and the other pointers are
    // to live locals.
    let status = unsafe {
        ffi::MPI_T_cvar_get_info(
            index,
            name.as_mut_ptr().cast(),
            &mut 255,
            &mut verbosity,
            &mut datatype,
            &mut enumeration,
            help.as_mut_ptr().cast(),
            &mut 4095,
            &mut binding,
            &mut scope,
        )
    };
    (status == 0).then(|| {
        let (choice_numbers, choices) = choices(enumeration).into_iter().unzip();
        let described = ControlVariable {
            name: text(&name),
            help: text(&help),
            choices,
            choice_numbers,
            ..Default::default()
        };
        let is_global = BOUND_TO_NO_OBJECT.contains(&binding);
        let value = is_global.then(|| read_value(index, buffer)).flatten();
        UndecodedSetting { described, datatype, value }
    })
}

/// The interface stays open until the process ends, because closing it first would unload parts of
/// Open MPI that `MPI_Init` needs.
fn open_interface() {
    static OPENED: Once = Once::new();
    let level = constant!(RSMPI_THREAD_SINGLE);
    // SAFETY: the tool interface may be opened at any time, and the pointer is to a temporary that
    // outlives the call. If this fails, so does every later call of the interface.
    OPENED.call_once(|| _ = unsafe { ffi::MPI_T_init_thread(level, &mut 0) });
}

/// Every setting that the library describes. Call this before MPI is initialised.
pub fn read_settings() -> Vec<UndecodedSetting> {
    let mut count = 0;
    open_interface();
    // SAFETY: the pointer is to a live local.
    unsafe { ffi::MPI_T_cvar_get_num(&mut count) };
    let mut buffer = vec![0_u64; VALUE_BYTES / 8];
    // SAFETY: every byte of a `u64` is a valid `u8`. The buffer is allocated as `u64` so that it is
    // aligned for a value of any type.
    let buffer = unsafe {
        std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), mem::size_of_val(&*buffer))
    };
    (0..count).filter_map(|index| read_setting(index, buffer)).collect()
}

impl UndecodedSetting {
    /// MPI must be initialised.
    pub fn decode(self) -> ControlVariable {
        let Some((bytes, as_text)) = self.value else { return self.described };
        let (mut name, mut length) = ([0_u8; 1024], 0);
        // SAFETY: the datatype is a predefined one, and no library's `MPI_MAX_OBJECT_NAME` is as
        // large as the buffer.
        unsafe { call!(MPI_Type_get_name(self.datatype, name.as_mut_ptr().cast(), &mut length)) };
        let half = bytes[..4].try_into().expect("four bytes");
        let number = match &*text(&name) {
            "MPI_CHAR" => {
                // For a string variable MPICH reports the default, even when the environment overrides it.
                let given = env::var(&self.described.name)
                    .ok()
                    .filter(|_| self.described.name.starts_with("MPIR_CVAR_"));
                return ControlVariable { value: given.or(Some(as_text)), ..self.described };
            }
            "MPI_INT" | "MPI_INT32_T" => f64::from(i32::from_ne_bytes(half)),
            "MPI_UNSIGNED" | "MPI_UINT32_T" => f64::from(u32::from_ne_bytes(half)),
            "MPI_C_BOOL" => f64::from(bytes[0]),
            "MPI_DOUBLE" => f64::from_ne_bytes(bytes),
            // An unsigned setting holds its largest value if it was given -1, and reads as -1 here.
            _ => i64::from_ne_bytes(bytes) as f64,
        };
        let choice =
            self.described.choice_numbers.iter().position(|&choice| f64::from(choice) == number);
        let value =
            choice.map_or(number.to_string(), |index| self.described.choices[index].clone());
        ControlVariable { value: Some(value), number: Some(number), ..self.described }
    }
}

/// A setting that has another value until this is dropped. It must hold one `int` or `bool`.
pub struct ChangedSetting {
    handle: ffi::MPI_T_cvar_handle,
    before: u64,
}

impl ChangedSetting {
    pub fn new((name, value): &(String, i32)) -> Result<Self, Unavailable> {
        let refusal = || unavailable!("the library does not let its setting {name} be changed");
        let name = CString::new(&**name).map_err(|_| refusal())?;
        let (mut index, mut handle, mut count, mut before) = (0, ptr::null_mut(), 0, 0_u64);
        let after = [*value, 0];
        open_interface();
        // SAFETY: `name` is a C string, and the other pointers are to live locals. The value is read
        // and written only if it is one element, which has at most eight bytes.
        let is_changed = unsafe {
            ffi::MPI_T_cvar_get_index(name.as_ptr(), &mut index) == 0
                && ffi::MPI_T_cvar_handle_alloc(index, ptr::null_mut(), &mut handle, &mut count)
                    == 0
                && count == 1
                && ffi::MPI_T_cvar_read(handle, ptr::from_mut(&mut before).cast()) == 0
                && ffi::MPI_T_cvar_write(handle, after.as_ptr().cast()) == 0
        };
        is_changed.then(|| Self { handle, before }).ok_or_else(refusal)
    }
}

impl Drop for ChangedSetting {
    fn drop(&mut self) {
        // SAFETY: `new` allocated the handle, and read `before` through it.
        let status = unsafe {
            let status = ffi::MPI_T_cvar_write(self.handle, ptr::from_ref(&self.before).cast());
            ffi::MPI_T_cvar_handle_free(&mut self.handle);
            status
        };
        assert!(status == 0, "a setting of the library cannot be restored");
    }
}
