"""Types at a shell through a pseudo-terminal. The arguments start that shell."""

import os
import pty
import sys
import termios

child, terminal = pty.fork()
if child == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
usual = termios.tcgetattr(terminal)


def expect(text):
    seen = b""
    while not seen.endswith(text):
        seen += os.read(terminal, 1)


def say(keys, answer):
    expect(b"# ")
    os.write(terminal, keys)
    expect(answer)


say(b"echo $((6*8\x7f7)) >/dev/tty\r", b"42\r\n")
say(b"\x1b[A\r", b"42\r\n")
say(b"sh -c 'echo $((1+1))nd; exec sleep 1000'\r", b"2nd\r\n")
os.write(terminal, b"\x03")
say(b"echo $?\r", b"130\r\n")
say(b"echo $((2+1))rd; read line; echo ${#line}\r", b"3rd\r\n")
os.write(terminal, b"abc\x7f\r")
expect(b"2\r\n")
say(b"exit 7\r", b"\r\n")
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
assert termios.tcgetattr(terminal)[:4] == usual[:4]
print("status", status)
