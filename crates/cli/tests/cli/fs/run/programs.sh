# Runs the programs named by $2 in the directory $1. What it prints must not depend on where that is.
set -eu
exec 2>&1
cd "$1"
export LC_ALL=C TZ=UTC TMPDIR=$1/tmp
OUTSIDE=${1%/*}/outside
mkdir tmp "$OUTSIDE"

fails() { if "$@"; then echo "did not fail: $*"; exit 1; fi; }
survey() { find "$@" \( -type d -printf '%p %y %m %n\n' \) -o -printf '%p %y %m %n %s %l\n' | sort; }

tree() {
    for directory in a a/b a/b/c 'with space'; do
        mkdir "$directory"
        for number in 1 20 3000; do seq $number > "$directory/n$number"; done
    done
    seq 200000 > large
    ln -s a/b relative; ln -s "$PWD/a/n20" absolute; ln -s nowhere dangling; ln large a/hard
    chmod 640 a/n1; chmod 1777 a/b/c
    touch -d '2001-02-03 04:05:06.789' a/n20
}

shell() {
    echo one > file; echo two >> file; { echo three; sh -c 'echo four'; (echo five); } >> file
    { read -r first; head -n 1; sh -c 'read -r third; echo $third'; cat; } < file
    exec 7<> both; printf abc >&7; sh -c 'printf def >&7'; printf ghi >&7; exec 7>&-; cat both
    ls missing 2> errors || cat errors
    echo through > file; cat /dev/stdin < file; sh -c 'echo more >> /dev/stdout' >> file; cat file
    (set -C; fails eval 'echo clobbered > file') 2> /dev/null
    cat <<< "$(seq 30000)" | cksum
    diff <(seq 3) <(seq 3 | tee numbers); cat numbers
    mkdir -p x/y; ln -s x/y z; (cd z; pwd; pwd -P; /bin/pwd; cd ..; echo *; env -i /bin/ls x)
    printf '#!/bin/sh -e\necho "$0" "$@"\n' > script; printf 'echo plain "$1"\n' > plain
    fails env ./script; chmod +x script plain
    ./script a 'b c'; PATH=$PWD:$PATH env script d; env ./plain e; ./plain f; . ./plain g
    cp /bin/echo copied; ./copied runs
    (cd x; umask 077; touch private; sh -c 'mkdir closed'); survey x
    exec 8> lock; flock 8; fails flock -n lock true; exec 8>&-; flock -n lock echo free
    for job in 1 2 3 4; do (for line in $(seq 200); do echo "$job $line"; done >> log) & done
    wait; sort log | cksum
}

coreutils() {
    tree
    cp -a a copy; cp -rL a/b followed; mv copy moved; install -D -m 750 large deep/er/large
    mkdir "$OUTSIDE/out"; mv followed "$OUTSIDE/out"; mv "$OUTSIDE/out" back
    diff -r a moved; cmp large deep/er/large
    stat -c '%n %s %h %a %F %y' a/n20 moved/n20; ls a; ls -l moved/n20 | cut -d' ' -f 1,2,5-
    readlink relative absolute; realpath relative/../n1 absolute; readlink -f dangling
    sort -S 64K -r large -o sorted; head -n 2 sorted; tail -n 2 large; tac a/n20 | uniq - unique
    split -n 3 large part; cat part* | sha256sum; wc large unique; sed -i s/1/x/ unique; cat unique
    dd if=large of=sparse bs=4096 seek=300 count=2 conv=fsync status=none; truncate -s 2M sparse
    cp --sparse=always sparse sparser; cksum sparse sparser; du -b large; du -k sparse
    mkfifo pipe; test -p pipe; test -d "$(mktemp -d)"; rmdir tmp/*; df . > /dev/null
    fails mkdir a; fails rmdir a; fails cat a; fails ln large a/n1; fails mv a a/b; fails cat dangling
    chmod -R go-rx moved; chown -R "$(id -u)" moved; survey .
    rm -r ./*; ls -A
}

finding() {
    tree
    find . -name 'n2*' -newer a/n20 | sort; find -L . -type l; find . -samefile large | sort
    find a -type f -execdir cksum {} \; | sort; find . -type f -print0 | sort -z | xargs -0 wc -l
    grep -rl 2999 . | sort; find a -depth -name 'n*' -delete; survey .
}

archives() {
    mkdir from to; (cd from; tree; truncate -s 1M hole)
    tar -C from --sort=name --sparse --format=posix -czf all.tgz .; tar -tf all.tgz
    tar -C to -xpf all.tgz; tar -C to -df all.tgz; survey to; stat -c %y to/a/n20
    tar -C to -c a | tar -C "$OUTSIDE" -x; diff -r "$OUTSIDE/a" from/a
}

versions() {
    export GIT_{AUTHOR,COMMITTER}_{NAME=tester,EMAIL=tester@example.org,DATE='1000000000 +0000'}
    export GIT_CONFIG_NOSYSTEM=1
    git init -q -b main origin; cd origin; tree; rm absolute; git add .; git commit -qm first
    git checkout -qb side; git mv a/n20 renamed; seq 5 >> large; git commit -qam second
    git checkout -q main; git rm -qr a/b; git commit -qm third; git merge -q side -m merged
    git gc -q --prune=now; git fsck --strict; cd ..
    git clone -q origin linked; git clone -q "file://$PWD/origin" fetched
    git clone -q origin "$OUTSIDE/clone"; git clone -q "$OUTSIDE/clone" returned
    for clone in linked fetched returned; do
        git -C $clone fsck --strict; git -C $clone status --short; git -C $clone log --format='%H %s'
    done
}

building() {
    echo 'int twice(int);' > twice.h
    echo 'int twice(int n) { return 2 * n; }' > twice.c
    cat > main.c <<'END'
#include "twice.h"
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    int (*loaded)(int) = dlsym(dlopen("./twice.so", RTLD_NOW), "twice");
    return printf("%d %d\n", twice(2), loaded(21)) < 0;
}
END
    cat > Makefile <<'END'
result: main twice.so; ./main > $@
main: main.o twice.a; cc -o $@ $^ -ldl
twice.a: twice.o; ar rcs $@ $^
twice.so: twice.c; cc -shared -fPIC -o $@ $<
main.o: $(wildcard *.h)
END
    make -sj2; cat result; make; touch -d '1 minute' twice.h; make 2> /dev/null; strip main; ./main
}

databases() {
    for journal in delete wal; do
        sqlite3 $journal.db "PRAGMA journal_mode = $journal; CREATE TABLE t(n, text)"
        for writer in 1 2 3; do
            for row in $(seq 20); do
                echo "INSERT INTO t SELECT value * $writer, printf('%500d', $row) FROM generate_series(1, 20);"
            done | sqlite3 -cmd '.timeout 60000' $journal.db &
        done
        wait
        sqlite3 $journal.db 'PRAGMA mmap_size = 10000000; CREATE INDEX i ON t(n); DELETE FROM t WHERE n % 3;
            VACUUM; SELECT count(*), sum(n) FROM t; PRAGMA integrity_check'
    done
    ls
}

python() {
    tree
    echo 'ANSWER = 42' > module.py
    /usr/bin/python3 -E - <<'END'
import fcntl, glob, mmap, os, pathlib, shutil, sqlite3, subprocess, tempfile, zipfile
import module
print(module.ANSWER, len(os.listdir("__pycache__")), sorted(glob.glob("a/**/n2*", recursive=True)))
shutil.copytree("a", "copy"); shutil.make_archive("all", "zip", "copy"); shutil.rmtree("copy")
print(sorted(zipfile.ZipFile("all.zip").namelist()), pathlib.Path("relative/c").resolve())
print(sorted((top, sorted(files)) for top, _, files, _ in os.fwalk("a")))
with tempfile.TemporaryFile() as file:
    file.write(b"x" * 5000); file.flush(); fcntl.lockf(file, fcntl.LOCK_EX)
    with mmap.mmap(file.fileno(), 0) as view:
        view[:5] = b"hello"; view.resize(20000); view[-3:] = b"end"
    print(os.pread(file.fileno(), 6, 0), os.pread(file.fileno(), 9, 19997))
with open("out", "w") as out:
    subprocess.run(["ls"], cwd="a/b", stdout=out, env={}, check=True)
os.system("cat out >> a/n1"); print(open("a/n1").read())
with sqlite3.connect("db") as db:
    print(db.execute("CREATE TABLE t AS SELECT 7").execute("SELECT * FROM t").fetchall())
END
    /usr/bin/python3 -m venv --without-pip env
    printf '#!%s\nimport sys; print(sys.prefix)\n' "$PWD/env/bin/python" > "$OUTSIDE/script"
    chmod +x "$OUTSIDE/script"; "$OUTSIDE/script"
}

borders() {
    local inside=$PWD above=${PWD%/*} name=${PWD##*/}
    ln -s "$inside" "$OUTSIDE/in"; ln -s "../$name/made" "$OUTSIDE/dangling"
    ln -s "$OUTSIDE" out; ln -s ../outside up; ln -s "$OUTSIDE/loop" loop; ln -s "$inside/loop" up/loop
    cd "$OUTSIDE"
    for way in "/$inside" "$above//./$name" "../$name" in "$OUTSIDE/../$name" "$inside/../$name" \
        in/out/in in/up/../"$name" "/proc/self/root$inside" "/proc/self/cwd/in"; do
        echo "$way" >> "$way/ways"; mkdir "$way/new"; mv "$way/new" "$way/newer"; rmdir "$way/newer"
    done
    echo through > dangling; echo out > in/out/file; mv in/up/file in/out/moved
    exec 7< "$above"; cat "/dev/fd/7/$name/ways" "$inside/made" moved; fails cat loop
    cd -P in; pwd; ls .. ../"$name" up/; cd ..; pwd; find "$name" -type f | sort; realpath "$name/up/in/ways"
}

"$2"
echo finished
