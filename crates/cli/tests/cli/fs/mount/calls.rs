//! What pjdfstest and fsx leave out, and a little of what they cover, since they run seldom.

use crate::fs::mounted::{Actor, Mounted, PYTHON};
use crate::fs::with_volume;
use crate::support::Place;
use std::{fs, process::Command};

/// Each line gives the same on the mount as on tmpfs.
const SCRIPT: &str = r"
put('a', 'text'); link('a', 'b'); symlink('a', 'c'); (stat('c').st_nlink, readlink('c'), get('b'))
mkdir('d', 0o750); mkfifo('d/p'); [oct(lstat(it).st_mode) for it in ('d', 'd/p', 'c')]
mknod('null', 0o20600, makedev(259, 70000)); stat('null').st_rdev
rmdir('d')
rename('d', 'd/e')
put('n' * 256, '')
utime('a', ns=(-1500000001, 5000000000123456789)); (stat('a').st_atime_ns, stat('a').st_mtime_ns)
chown('a', 7, 8); chown('a', -1, 9); chmod('a', 0o4755); (stat('a').st_uid, stat('a').st_gid, stat('a').st_mode)
libc = ctypes.CDLL(None); put('e', 'other'); (libc.renameat2(-100, b'a', -100, b'e', 2), get('a'), get('e'))
libc.renameat2(-100, b'a', -100, b'e', 1)
f = os.open('a', O_RDWR); unlink('a'); pwrite(f, b'!', 7); (pread(f, 99, 0), fstat(f).st_nlink)
f = os.open('.', O_TMPFILE | O_RDWR, 0o640); write(f, b'unnamed'); fstat(f).st_nlink
libc.linkat(f, b'', -100, b'named', 0x1000); (get('named'), stat('named').st_mode)
f = os.open('s', O_CREAT | O_RDWR); pwrite(f, b'x' * 8192, 1 << 20); (lseek(f, 0, SEEK_DATA), lseek(f, 0, SEEK_HOLE))
lseek(f, 1 << 21, SEEK_DATA)
libc.fallocate(f, 3, ctypes.c_long(1 << 20), ctypes.c_long(4097)); pread(f, 4, (1 << 20) + 4095)
posix_fallocate(f, 0, 1 << 21); fstat(f).st_size
close(os.open('s', O_RDONLY | O_TRUNC)); fstat(f).st_size
write(f, b'abc'); fcntl(f, F_SETFL, O_APPEND); lseek(f, 0, 0); write(f, b'def'); get('s')
f = os.open('s', O_RDWR | O_APPEND); m = mmap.mmap(f, 0); m[:2] = b'AB'; m.flush(); m.close(); get('s')
fcntl(f, F_SETFL, 0); pwrite(f, b'_', 0); get('s')
put('big', 'z' * 3000000); len(get('big'))
setxattr('s', 'trusted.a', b'1'); setxattr('s', 'trusted.b', b''); (sorted(listxattr('s')), getxattr('s', 'trusted.a'))
setxattr('s', 'trusted.a', b'2', XATTR_CREATE)
removexattr('s', 'trusted.b'); setxattr('s', 'trusted.b', b'2', XATTR_REPLACE)
libc.getxattr(b's', b'trusted.a', None, 0)
mkdir('many'); [put(f'many/{it}', '') for it in range(1500)]; sorted(map(int, listdir('many'))) == list(range(1500))
[unlink(it.path) for it in scandir('many')]; rmdir('many'); sorted(listdir('.'))
all(it.inode() == lstat(it).st_ino for it in scandir('.'))
(statvfs('.').f_namemax, 0 < statvfs('.').f_bavail <= statvfs('.').f_blocks)
chmod('.', 0o755); chmod('e', 0o6777); chmod('named', 0o600); setgroups([55]); setgid(1); setuid(1); get('named')
put('new', '')
unlink('e')
chmod('e', 0o777)
listdir('d')
listxattr('s')
write(os.open('e', O_WRONLY), b'x'); oct(stat('e').st_mode)
";

#[test]
#[ignore = "needs root and FUSE"]
fn calls_give_what_they_give_on_tmpfs() {
    for place in [Place::in_memory(), Place::on_disk()].map(with_volume) {
        let (mounted, tmpfs) = (Mounted::start(&place, "m"), Place::in_memory());
        let (ours, kernels) = (mounted.actor(), Actor::start(Command::new(PYTHON), tmpfs.path()));
        SCRIPT.trim().lines().for_each(|line| ours.sees(line, &kernels.ask(line)));
        drop(ours);
        mounted.stop();
        place.ok(&["check"]);
    }
}

#[test]
#[ignore = "needs root and FUSE"]
fn another_user_has_the_rights_of_all_its_groups() {
    let place = with_volume(Place::in_memory());
    let mounted = Mounted::start(&place, "m");
    let actor = mounted.actor();
    actor.does("chmod('.', 0o755); mkdir('d'); chown('d', 0, 55); chmod('d', 0o2770)");
    actor.does("setgroups([55]); setgid(2); setuid(1)");
    actor.does("put('d/a', 'text'); chmod('d/a', 0o2750)");
    actor.sees("s = stat('d/a'); (s.st_uid, s.st_gid, oct(s.st_mode))", "(1, 55, '0o102750')");
    assert_eq!(fs::read_to_string(mounted.dir.join("d/a")).unwrap(), "text");
}

#[test]
#[ignore = "needs root and FUSE"]
fn a_program_on_the_mount_runs() {
    let place = with_volume(Place::in_memory());
    let mounted = Mounted::start(&place, "m");
    let line = "subprocess.check_output('cp /bin/echo echo && ./echo -n ran', shell=True)";
    mounted.actor().sees(line, "b'ran'");
}
