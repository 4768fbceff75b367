//! The two ends of a stream.

use crate::exclusive::Exclusive;
use crate::failure::Outcome;
use crate::source::Source;
use crate::waiting::seconds;
use perdure::stream;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

const MOST_READ_BYTES: usize = 1 << 20;

#[pyfunction]
pub fn create_stream(py: Python<'_>, source: &Source, name: &str, capacity: usize) -> Outcome<()> {
    source.0.write(py, |tx| Ok(stream::create(tx, name, capacity).map(drop)?))
}

#[pyclass(frozen, module = "perdure._native")]
pub struct Reader(Exclusive<stream::Reader>);

#[pymethods]
impl Reader {
    #[new]
    fn new(py: Python<'_>, source: &Source, name: &str, timeout: f64) -> Outcome<Self> {
        let mut reader =
            source.0.apart(py, "open a stream", |it| stream::Reader::open(it, name))?;
        reader.set_timeout(seconds(timeout));
        Ok(Self(Exclusive::new("stream's reader", reader)))
    }

    fn receive<'py>(&self, py: Python<'py>, most: usize) -> Outcome<Bound<'py, PyBytes>> {
        let mut bytes = vec![0; most.min(MOST_READ_BYTES)];
        let count = self.0.with(py, |reader| Ok(py.detach(|| reader.receive(&mut bytes))?))?;
        Ok(PyBytes::new(py, &bytes[..count]))
    }

    fn close(&self, py: Python<'_>) {
        self.0.close(py);
    }
}

#[pyclass(frozen, module = "perdure._native")]
pub struct Writer(Exclusive<stream::Writer>);

#[pymethods]
impl Writer {
    #[new]
    fn new(py: Python<'_>, source: &Source, name: &str, timeout: f64) -> Outcome<Self> {
        let mut writer =
            source.0.apart(py, "open a stream", |it| stream::Writer::open(it, name))?;
        writer.set_timeout(seconds(timeout));
        Ok(Self(Exclusive::new("stream's writer", writer)))
    }

    fn send(&self, py: Python<'_>, bytes: &[u8]) -> Outcome<()> {
        self.0.with(py, |writer| Ok(py.detach(|| writer.send(bytes))?))
    }

    fn close(&self, py: Python<'_>) {
        self.0.close(py);
    }
}
