//! Running the kernel in QEMU.

use crate::harbour::{EMULATOR_LOG, IMAGE};
use crate::{Doing, Harbour, Item, Kernel, console, orphan};
use perdure::{Error, Result};
use perdure_abi::bundle;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io};

const PROGRAM: &str = "qemu-system-x86_64";
const BUNDLE: &str = "bundle";
const KERNEL_LOG: &str = "kernel.log";
const LEAST_MEMORY_MIB: u64 = 512;

pub struct Machine {
    pub cpus: u64,
    pub nodes: u64,
    /// By default, enough for the store.
    pub memory_mib: Option<u64>,
    pub accelerator: String,
    /// The port on which to wait for a debugger.
    pub gdb: Option<u16>,
}

impl Machine {
    /// An error unless QEMU is there.
    pub fn check_emulator() -> Result<()> {
        let paths = env::var_os("PATH").unwrap_or_default();
        if env::split_paths(&paths).any(|directory| directory.join(PROGRAM).is_file()) {
            return Ok(());
        }
        Err(Error::other(format!(
            "booting needs QEMU's {PROGRAM}: install it with `sudo apt install qemu-system-x86`, \
             `sudo dnf install qemu-system-x86-core` or `sudo pacman -S qemu-system-x86`"
        )))
    }

    /// Every path but the kernel's is relative, since QEMU gives commas in options a meaning.
    fn arguments(&self, carried_bytes: u64, image_bytes: u64) -> String {
        let Self { cpus, nodes, .. } = self;
        // The kernel's heap is a sixth of memory, and has about a hundred bytes for each page.
        let wanted_mib = self.memory_mib.unwrap_or(LEAST_MEMORY_MIB + (carried_bytes >> 20) / 2);
        let node_mib = wanted_mib.div_ceil(*nodes).next_multiple_of(2);
        let (memory_mib, most_mib) = (node_mib * nodes, node_mib * nodes + (image_bytes >> 20));
        let node = |node| {
            let (first, last) = (node * cpus / nodes, (node + 1) * cpus / nodes - 1);
            format!(
                " -object memory-backend-ram,id=ram{node},size={node_mib}M \
                 -numa node,nodeid={node},cpus={first}-{last},memdev=ram{node}"
            )
        };
        let gdb = self.gdb.map(|port| format!(" -S -gdb tcp:127.0.0.1:{port}"));
        format!(
            "-machine q35,nvdimm=on,smm=off,sata=off,smbus=off -accel {} -cpu max \
             -smp {cpus},sockets={cpus} -m {memory_mib}M,slots=1,maxmem={most_mib}M \
             -object memory-backend-file,id=pmem,share=on,mem-path={IMAGE},size={image_bytes} \
             -device nvdimm,memdev=pmem -device isa-debug-exit,iobase=0xf4,iosize=4 \
             -nodefaults -no-user-config -no-reboot -display none -initrd {BUNDLE} \
             -chardev stdio,id=line,signal=off -serial chardev:line -serial file:{KERNEL_LOG}{}",
            self.accelerator,
            String::from_iter((0..*nodes).map(node).chain(gdb))
        )
    }

    /// Runs it on a harbour's image until it stops, and gives the command's status.
    pub fn run(
        &self,
        harbour: &Harbour,
        kernel: &Kernel,
        carried_bytes: u64,
        items: &[(Item, Vec<u8>)],
    ) -> Result<u8> {
        let path = |name| harbour.directory.join(name);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut bytes = Vec::new();
        bundle::add(
            &mut bytes,
            Item::System,
            &fs::read(&kernel.system).doing("read", &kernel.system)?,
        );
        bundle::add(&mut bytes, Item::Time, now.as_nanos().to_string().as_bytes());
        bundle::add(&mut bytes, Item::Terminal, &console::terminals().encode());
        items.iter().for_each(|(item, it)| bundle::add(&mut bytes, *item, it));
        fs::write(path(BUNDLE), bytes).doing("write", &path(BUNDLE))?;
        let _ = fs::remove_file(path(KERNEL_LOG));
        let log = harbour.emulator_log.set_len(0).and_then(|()| harbour.emulator_log.try_clone());

        let mut command = Command::new(PROGRAM);
        let image_bytes = path(IMAGE).metadata().doing("find", &path(IMAGE))?.len();
        command
            .args(self.arguments(carried_bytes, image_bytes).split(' '))
            .arg("-kernel")
            .arg(&kernel.file);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.doing("use", &path(EMULATOR_LOG))?);
        // Ctrl-C is for the program on the kernel.
        orphan::end_with_this_thread(command.current_dir(&harbour.directory).process_group(0));
        let failed = |error: io::Error| Error::other(format!("cannot run {PROGRAM}: {error}"));
        let mut emulator = command.spawn().map_err(failed)?;
        let status = console::attend(&mut emulator);
        // It has nothing more to say, and all that it wrote is in the image.
        let _ = emulator.kill();
        let ended = emulator.wait().map_err(failed)?;
        let _ = fs::remove_file(path(BUNDLE));
        status?.ok_or_else(|| {
            let said = [KERNEL_LOG, EMULATOR_LOG]
                .map(|it| fs::read_to_string(path(it)).unwrap_or_default());
            match said.iter().map(|it| it.trim()).find(|it| !it.is_empty()) {
                Some(words) => {
                    Error::other(format!("the machine stopped: {}", words.replace('\n', " ")))
                }
                None => Error::other(format!(
                    "the machine stopped before the command had ended ({ended})"
                )),
            }
        })
    }
}
