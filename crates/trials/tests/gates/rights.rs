//! Gates and streams of clients that a daemon holds to their contexts.

use crate::fails;
use crate::site::{MEMORY, Party, Site};
use perdure::ErrorKind::{Disconnected, PermissionDenied, Stale};
use perdure::gate::{Gate, Service};
use perdure::security::Rights::{Read, ReadWrite};
use perdure::stream::{self, Reader, Writer};
use perdure::{Result, Store};

/// A service that can read `/secret`, and a client that can only call it.
fn guarded_secret() -> Result<(Site, Party, Store)> {
    let site = Site::served(MEMORY);
    site.store.write(|tx| tx.create("/secret", 42u64))?;
    drop(Service::open(&site.store, "/gate", &[])?);
    site.context("service", &[("/gate", ReadWrite), ("/secret", Read)])?;
    let (service, client) =
        (site.ready("service", &["serve"]), site.context("client", &[("/gate", Read)])?);
    Ok((site, service, client))
}

#[test]
fn a_caller_gets_at_data_that_it_cannot_map() -> Result<()> {
    let (_site, _service, client) = guarded_secret()?;
    let mut gate = Gate::open(&client, "/gate")?;
    assert!(gate.call("who", &[], &[])?.bytes().ends_with(b" Some(\"client\")"));
    let reply = gate.call("secret", &[], &[])?;
    assert_eq!(reply.bytes(), 42u64.to_le_bytes());
    let pointer = reply.pointers()[0];
    fails(PermissionDenied, client.read(|tx| pointer.to::<u64>(tx)));
    assert_eq!(fails(PermissionDenied, gate.call("peek", &[], &[pointer])), "not yours");
    Ok(())
}

#[test]
fn calling_takes_the_right_to_read_and_serving_the_right_to_write() -> Result<()> {
    let (site, service, client) = guarded_secret()?;
    fails(PermissionDenied, Gate::open(&site.context("stranger", &[("/secret", Read)])?, "/gate"));
    drop(service);
    fails(PermissionDenied, Service::open(&client, "/gate", &["echo"]));
    Ok(())
}

#[test]
fn a_revoked_caller_is_refused_and_others_go_on() -> Result<()> {
    let (site, _service, client) = guarded_secret()?;
    let (mut gate, mut other) = (Gate::open(&client, "/gate")?, Gate::open(&site.store, "/gate")?);
    gate.call("secret", &[], &[])?;
    site.store.contexts().revoke("client", "/gate")?;
    fails(PermissionDenied, gate.call("secret", &[], &[]));
    other.call("secret", &[], &[])?;
    site.store.contexts().grant("client", "/gate", Read)?;
    gate.call("secret", &[], &[]).map(drop)
}

#[test]
fn a_revoked_service_gets_no_more_calls() -> Result<()> {
    let (site, service, client) = guarded_secret()?;
    let mut gate = Gate::open(&client, "/gate")?;
    gate.call("echo", &[], &[])?;
    site.store.contexts().revoke("service", "/gate")?;
    fails(Disconnected, gate.call("echo", &[], &[]));
    service.says("PermissionDenied");
    let _service = site.ready("", &["serve"]);
    gate.call("echo", &[], &[]).map(drop)
}

#[test]
fn calls_go_on_after_the_daemon_restarts() -> Result<()> {
    let (mut site, _service, client) = guarded_secret()?;
    let mut gate = Gate::open(&client, "/gate")?;
    gate.call("secret", &[], &[])?;
    site.restart();
    assert_eq!(gate.call("secret", &[], &[])?.bytes(), 42u64.to_le_bytes());
    Gate::open(&client, "/gate")?.call("secret", &[], &[])?;
    site.store.contexts().revoke("client", "/gate")?;
    fails(PermissionDenied, gate.call("secret", &[], &[]));
    Ok(())
}

#[test]
fn a_stream_goes_on_after_the_daemon_restarts() -> Result<()> {
    let mut site = Site::served(MEMORY);
    site.store.write(|tx| stream::create(tx, "/stream", 0))?;
    let client = site.context("client", &[("/stream", ReadWrite)])?;
    let (mut writer, mut reader) =
        (Writer::open(&client, "/stream")?, Reader::open(&site.store, "/stream")?);
    writer.send(b"one")?;
    site.restart();
    writer.send(b"two")?;
    let mut bytes = [0; 6];
    assert_eq!((reader.receive(&mut bytes)?, &bytes), (6, b"onetwo"));
    fails(perdure::ErrorKind::AlreadyExists, Writer::open(&site.store, "/stream"));
    Ok(())
}

#[test]
fn a_revoked_writer_loses_its_stream() -> Result<()> {
    let site = Site::served(MEMORY);
    site.store.write(|tx| stream::create(tx, "/stream", 0))?;
    let onlooker = site.context("onlooker", &[("/stream", Read)])?;
    fails(PermissionDenied, Reader::open(&onlooker, "/stream"));
    fails(PermissionDenied, Writer::open(&onlooker, "/stream"));
    let mut writer = Writer::open(&site.context("client", &[("/stream", ReadWrite)])?, "/stream")?;
    let mut reader = Reader::open(&site.store, "/stream")?;
    writer.send(b"lost")?;
    site.store.contexts().revoke("client", "/stream")?;
    fails(PermissionDenied, writer.send(b"refused"));
    fails(Stale, reader.receive(&mut [0; 16]));
    Writer::open(&site.store, "/stream")?.send(b"anew")?;
    let mut bytes = [0; 16];
    let count = Reader::open(&site.store, "/stream")?.receive(&mut bytes)?;
    assert_eq!(&bytes[..count], b"anew");
    Ok(())
}
