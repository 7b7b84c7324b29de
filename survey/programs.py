"""The programs. Each script takes about half a second, and prints the same in every run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    """Why a program's stacks are known not to be whole."""

    # It excuses them only if the reason that Scorch gives most often is this, or one of these.
    truncation: str | tuple[str, ...]
    why: str


@dataclass(frozen=True)
class Program:
    name: str
    about: str
    script: str  # for bash, in a folder of its own; $IN holds what inputs.py generates
    needs: str = ""  # commands or absolute paths, if others than its name
    prepare: str = ""  # runs once in that folder
    conda: str = ""  # its packages, if it is from conda-forge
    status: int = 0
    quick: bool = False  # only with packages of the set "test"
    limit: Limit | None = None


def times(count: int, command: str) -> str:
    return f"for _ in {{1..{count}}}; do {command}; done"


def served(server: str, is_ready: str, client: str) -> str:
    """The server is a child of the script, and listens only on a socket in its folder."""
    return (
        f"{server} >server.log 2>&1 & "
        f"until {is_ready} >/dev/null 2>&1; do kill -0 $! && sleep 0.1 || exit; done; "
        f"{client}; kill $!; wait $!"
    )


def linker(name: str, command: str, about: str, count: int, limit: Limit | None = None) -> Program:
    link = times(count, f"{command} --gc-sections --export-dynamic -pie unit.o -o linked")
    prepare = "as $IN/unit.s -o unit.o"
    return Program(name, about, f"{link}; md5sum linked", command.split()[0], prepare, limit=limit)


TOO_DEEP = Limit("too-deep", "the kernel copies 64 KB of a stack, and no frame pointers lead on")
UNTOUCHED = Limit("not-captured", "the kernel's copy ends at an untouched page, until that is read")
LARGE_FRAMES = Limit(("too-deep", "not-captured"), f"{TOO_DEEP.why}; or {UNTOUCHED.why}")
HASKELL = Limit("no-tables", "GHC's code keeps its stack in the heap, and has no unwind tables")
BARE_JIT = Limit("no-tables", "its JIT's code keeps no frame pointer, and has no unwind tables")
OLD_GO = Limit("other-stack", "before Go 1.21, write barriers keep no frame record to go on from")
REALIGNED = Limit("no-tables", "it has no unwind tables, and a function realigns its stack by r10")
UNREAD = Limit("code-gone", "the JVM can free its code, or end, before a busy recorder reads it")
BUSY = Limit("frames-unseen", "on busy CPUs a thread can run on before its Python frames are read")
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
QUERY = """with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000)
    select count(distinct i * 7 % 100003), max(cast(i as text)) from n"""
PYTHON = """import collections, re, sys
for _ in range(2):
    seen = collections.Counter(re.findall(r"\\w+", open(sys.argv[1]).read()))
print(sum(len(word) * n for word, n in seen.items() for _ in range(50)))"""
NUMPY = """import numpy
a = numpy.random.default_rng(1).random((SIZE, SIZE))
print(f"{numpy.linalg.svd(a @ a)[1][0]:.4g} {abs(numpy.fft.fft2(a)).max():.4g}")"""
LUA = """local seen, total = {}, 0
for round = 1, ROUNDS do for line in io.lines(os.getenv("IN") .. "/words.txt") do
  for word in line:gmatch("%a+") do seen[word] = (seen[word] or 0) + 1 end
  for i = 1, #line do total = (total * 31 + line:byte(i)) % 1000003 end
end end
print(total) -- $IN/words.txt"""
NODE = """const text = require("fs").readFileSync(process.argv[1], "utf8"), seen = new Map();
for (let i = 0; i < 2; i++) for (const w of text.split(/\\s/)) seen.set(w, (seen.get(w) ?? 0) + 1);
console.log(JSON.stringify([...seen].sort()).length)"""
WATER = "".join(f"O {3 * n} 0 0\\nH {3 * n}.3 0.9 0\\nH {3 * n}.3 -0.3 0.85\\n" for n in range(60))
NGINX = """daemon off; user $(id -un) $(id -gn); pid nginx.pid; events {}
http { access_log off; gzip on; gzip_types *; client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen unix:socket; root $IN; } }"""
CURL = "curl -sSf --noproxy '*' --unix-socket socket"
# PostgreSQL refuses to run as root.
POSTGRES = """PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; owner=
((UID)) || owner='setpriv --reuid=65534 --regid=65534 --clear-groups'; """
PSQL = 'psql -h "$PWD/data" -U survey postgres'

PROGRAMS = [
    # C
    Program("xz", "C, stripped", "xz -0 -T2 -c $IN/words.txt", quick=True),
    Program("bzip2", "C", "bzip2 -c $IN/words.txt | bzip2 -d", limit=UNTOUCHED),
    Program("gzip", "C", times(2, "gzip -9c $IN/words.txt")),
    Program("brotli", "C", "brotli -q 8 -c $IN/words.txt"),
    Program("sort", "C, threads", times(2, "tr ' ' '\\n' <$IN/words.txt | sort | uniq -c")),
    Program("jq", "C", "jq -c 'group_by(.name) | map(length)' $IN/records.json"),
    Program("sqlite3", "C, database", f"sqlite3 :memory: '{QUERY}'"),
    Program(
        "git", "C, several processes",
        "rm -rf r; git init -q -b main r; cd r; split -l 300 $IN/words.txt; git add .; "
        "git write-tree; git grep -c 'e.*t.*a.*o.*i'",
    ),
    Program("busybox", "C, size-optimised", "busybox sort $IN/words.txt | busybox bzip2"),
    Program("cksum", "C, a frame of 64 KB", "cksum $(yes $IN/words.txt | head -500)",
            limit=TOO_DEEP),
    Program("nasm", "C", "nasm -f bin $IN/unit.asm -o out; md5sum out"),
    # Compilers and linkers
    Program("gcc", "C++, deep stacks", "gcc -O2 -S -o - $IN/unit.c"),
    Program("g++", "C++, deep stacks", "g++ -O2 -S -o - $IN/unit.cc"),
    Program("clang", "C++, large libraries", "clang -O2 -S -o - $IN/unit.c"),
    Program("gfortran", "C++", "gfortran -O2 -S -o - $IN/unit.f90", limit=TOO_DEEP),
    linker("ld", "ld.bfd", "C, linker", 2),
    linker("gold", "ld.gold", "C++, linker", 4),
    linker("lld", "ld.lld", "C++, linker", 5),
    linker("mold", "mold --no-fork", "C++, TBB, mimalloc", 5, REALIGNED),
    Program("gdb", "C++", f"gdb -nx -batch -ex 'info functions ^str' {LIBRARIES}/libc.so.6",
            limit=UNTOUCHED),
    # Other compiled languages
    Program("gnat", "Ada", "gcc -gnatVa -S -o - $IN/unit.adb", "gnatmake", limit=UNTOUCHED),
    Program("fpc", "Pascal, static", "cp $IN/unit.pas many.pas; fpc -l- -v0 -O2 many.pas"),
    Program("ocamlopt", "OCaml", "cp $IN/unit.ml .; ocamlopt -S -c unit.ml; md5sum unit.s",
            limit=TOO_DEEP),
    Program("shellcheck", "Haskell", "shellcheck $IN/unit.sh", status=1, limit=HASKELL),
    Program("gofmt", "Go", "gofmt $IN/unit.go", limit=OLD_GO),
    Program("esbuild", "Go", "esbuild --minify <$IN/unit.js", quick=True, limit=OLD_GO),
    Program("yq", "Go", "yq -p json -o yaml "
            "'.[].name' <(head -c 1000000 $IN/records.json | sed 's/}[^}]*$/}]/')", conda="go-yq"),
    Program("rg", "Rust", times(6, "rg -c '(\\w+e) \\w{5}\\b.*(t|a)\\w{7} ' $IN/words.txt")),
    Program("ruff", "Rust, jemalloc", "ruff format -n - <$IN/unit.py", conda="ruff"),
    # Hand-written assembly
    Program(
        "openssl", "assembly: hashes, ciphers",
        "for kind in sha1 sha256 sha512 sha3-256 md5; do "
        "openssl $kind $(yes $IN/words.txt | head -8); done; "
        "for kind in aes-256-cbc chacha20; do cat $(yes $IN/words.txt | head -8) | "
        "openssl enc -$kind -pbkdf2 -nosalt -k survey | tail -c 32; done",
    ),
    Program(
        "rsa", "assembly: OpenSSL's numbers",
        "openssl prime -hex 1$(printf 'F%.0s' {1..570})", "openssl",
    ),
    Program("zstd", "assembly: Huffman", "zstd -9 -c $IN/words.txt >z; "
            "zstd -dc $(yes z | head -40) | wc -c"),
    Program("x264", "assembly: video", "x264 --quiet --no-progress --threads 2 --preset slower "
            "-o out.264 $IN/video.y4m 2>/dev/null; md5sum out.264", limit=UNTOUCHED),
    Program(
        "dav1d", "assembly: video", times(6, "dav1d -q -i in.ivf --muxer md5 -o -"),
        "dav1d aomenc", "aomenc -q --rt --cpu-used=8 --target-bitrate=4000 -o in.ivf $IN/video.y4m",
    ),
    Program("jpeg", "assembly: libjpeg-turbo", times(6, "cjpeg $IN/picture.ppm | djpeg | md5sum"),
            "cjpeg"),
    Program("flac", "intrinsics", "flac -s -8 -e -c $IN/sound.wav"),
    Program("gp", "assembly: GMP",
            "echo 'print(#Str(3^(3*10^6)), factor(2^128+1), nextprime(10^500))' | gp -qf -s 100M",
            limit=TOO_DEEP),
    # Numerical libraries
    Program(
        "openblas", "assembly and Fortran", f"python3 -c '{NUMPY.replace('SIZE', '600')}'",
        f"/usr/lib/python3/dist-packages/numpy {LIBRARIES}/openblas-pthread", limit=BUSY,
    ),
    Program(
        "lapack", "Fortran",
        f"LD_LIBRARY_PATH={LIBRARIES}/lapack:{LIBRARIES}/blas "
        f"python3 -c '{NUMPY.replace('SIZE', '400')}'",
        f"/usr/lib/python3/dist-packages/numpy {LIBRARIES}/lapack {LIBRARIES}/blas", limit=BUSY,
    ),
    Program(
        "mopac", "Fortran, OpenMP", "mopac water.mop >/dev/null 2>&1; grep -c 'FINAL H' water.out",
        prepare=f"printf 'PM7 1SCF\\n\\n\\n{WATER}' >water.mop", conda="mopac", limit=LARGE_FRAMES,
    ),
    # Runtimes
    Program("bash", "shell", "for ((i = 0; i < 150000; i++)); do s=${s: -9}$i; done; echo $s"),
    Program("gawk", "AWK", "gawk '{ for (i = 1; i <= NF; i++) n[$i]++; gsub(/e+/, \"x\") } "
            "END { print length(n) }' $IN/words.txt $IN/words.txt"),
    Program("perl", "Perl", "perl -ne '$n{$_}++ for /\\w+/g; END { print scalar %n }' "
            "$IN/words.txt $IN/words.txt", quick=True),
    Program("ruby", "Ruby", "ruby -e 'p ARGF.read.scan(/\\w+/).tally.sort.size' $IN/words.txt"),
    Program("php", "PHP, PCRE's JIT", "php -n -r 'for ($i = 0; $i < 3; $i++) { preg_match_all("
            "\"/\\w+e/\", file_get_contents($argv[1]), $m); sort($m[0]); } echo count($m[0]);' "
            "$IN/words.txt", limit=BARE_JIT),
    Program("lua", "Lua", f"lua5.4 -e '{LUA.replace('ROUNDS', '1')}'", "lua5.4"),
    Program("luajit", "assembly, JIT", f"luajit -e '{LUA.replace('ROUNDS', '3')}'",
            limit=BARE_JIT),
    Program("python3", "Python", f"python3 -c '{PYTHON}' $IN/words.txt", limit=BUSY),
    Program("python3.13", "Python", f"python3.13 -c '{PYTHON}' $IN/words.txt", conda="python=3.13",
            limit=BUSY),
    Program("pypy3", "Python, JIT", f"pypy3 -c '{PYTHON}' $IN/words.txt", conda="pypy3.9",
            limit=BARE_JIT),
    Program("javac", "Java", "javac -d . $IN/Unit.java; md5sum Unit.class", limit=UNREAD),
    Program("node", "JavaScript", f"node -e '{NODE}' $IN/words.txt"),
    # Servers
    Program(
        "redis", "server, jemalloc",
        served(
            "redis-server --port 0 --unixsocket socket --save ''", "redis-cli -s socket ping",
            "redis-benchmark -s socket -n 60000 -P 16 -t incr,lpush,zadd >/dev/null; "
            "redis-cli -s socket llen mylist",
        ),
        "redis-server",
    ),
    Program(
        "postgres", "server, processes",
        POSTGRES + served(
            '$owner postgres -D data -k "$PWD/data" -c listen_addresses= -c fsync=off',
            f"{PSQL} -c ''", f"{PSQL} -c '{QUERY}'",
        ),
        "/usr/lib/postgresql",
        POSTGRES + "mkdir data; ((UID)) || chown 65534 data; $owner initdb -N -U survey data",
    ),
    Program(
        "nginx", "server",
        served(
            "nginx -p . -e stderr -c nginx.conf", f"{CURL} -I localhost/words.txt",
            times(4, f"{CURL} --compressed localhost/words.txt | md5sum"),
        ),
        "nginx curl", f'echo "{NGINX}" >nginx.conf # $IN/words.txt', conda="nginx",
    ),
]
