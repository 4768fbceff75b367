//! The functions of `perdure._hooks`, which are looked up once.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

macro_rules! hooks {
    ($($name:ident)*) => {$(
        pub fn $name(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
            static HOOK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
            HOOK.import(py, "perdure._hooks", stringify!($name))
        }
    )*};
}

hooks!(
    begin_instance current_task decode_atom encode_key finish_instance int_from_digits make_array
    make_error missing_key reduce with_path
);
