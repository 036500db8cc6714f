"""How `versus init` follows scripts: against bash and make where they can say, and what it refuses to guess."""

import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.real_scripts import check_exact
from versus.base.errors import InputError
from versus.init.reading import MENTION, UNKNOWN, SkipReason, shown
from versus.init.scripts import read_script


def read(text, name="build.sh", **given):
    if name.endswith(".py"):
        text = text.replace("run(", "subprocess.run(").replace("subprocess.subprocess", "subprocess")
    return read_script(text, Path.cwd() / name, Path.cwd(), given)


def calls(text, name="build.sh", **given):
    """Each call's arguments, after its folder if that is another. A ? marks what is unknown.

    For a call that is not understood, the line that keeps it from being so. Last, any line where reading stopped.
    """
    found = []
    reading = read(text, name, **given)
    for call in reading.calls:
        if doubt := call.doubt():
            found.append(doubt.line)
            continue
        folder = call.folder.replace(f"{Path.cwd()}/", "")
        words = [f"in {folder}:"] * (call.folder != str(Path.cwd())) + call.arguments
        found.append(" ".join(shown(re.sub(f"{UNKNOWN}+", f"{UNKNOWN}?", word)) for word in words))
    return found + [stop.line for stop in reading.stops]


AS_IN_BASH = [
    "trtexec --onnx=a.onnx \\\n  --shapes=x:1,\\\ny:2 # --int8",
    """trtexec "--onnx=a b".onnx --shapes='$x':1 "--a=\\"\\$" --b=c\\ d""",
    'd=m; export m=a F="--fp16  --best"\ntrtexec --onnx=$d/$m.onnx $F --shapes=x:${m}x$d,y:1',
    'L=${LEVEL:-3}; A=(--fp16 # half\n "--x=$L"); A+=(--y)\ntrtexec "${A[@]}" ${A[1]} ${L:+--z}',
    'D=$(cd "$(dirname "$0")/sub/.." && pwd)\ncd "$(dirname "${BASH_SOURCE[0]}")"\ntrtexec --onnx="$D/a.onnx"',
    "for m in a b; do\n time trtexec --onnx=$m > $m.log 2>&1 --fp16 || exit\ndone",
    "for f in models/*.onnx; do trtexec --onnx=$f --saveEngine=${f%.onnx}.plan --a=${f##*/} $(basename $f .onnx); done",
    "for b in {1..2} x{3,4} $(seq 5 6); do trtexec --a=${b/x/y}; done",
    "B=4; W=$((2 * 1024)); trtexec --a=$((B * (B + $B) / 3))x3 --b=$W --c=$((1 << 10)) --d=`expr $B \\* 2`",
    "(cd sub && trtexec --a)\ntrtexec --b\ncd sub | cat\npushd sub; cd deep; trtexec --c; popd; trtexec --d",
    "mkdir -p sub && cd sub || exit 1\ntrtexec --a; cd -; trtexec --b",
    "P=--fp16; unset P; trtexec --a $P ${P:-b}; (P=--int8); P=x true; trtexec --c $P",
    "L=1\nsource ./env.sh\nbuild a.onnx\ntrtexec --a=$LEVEL$L",
    'm=z; function f { local m=$1; shift; trtexec --onnx=$m "$@"; }\nf a --fp16 "--b c"\nf b; trtexec --a=$m',
    "P=--fp16\nnever() { P=--int8; cd sub; trtexec --no; }\ntrtexec $P",
    'for p in fp16 fp32; do if [ $p = fp16 ]; then F=--fp16; elif [[ $p == "x" ]]; then F=x; else F=; fi\n'
    "trtexec --a $F; done",
    "for p in a b c; do case $p in a|x) F=1;; b) continue;; *) F=3;; esac; trtexec --a=$F; done",
    "for p in 1 2 3; do [ $p -gt 1 ] && break; trtexec --a=$p; done; trtexec --b=$p; exit 0; trtexec --c",
    "cat <<EOF\nit's trtexec --onnx=no\nEOF\necho trtexec --onnx=no\ntrtexec --onnx=a | tee log",
    'C="trtexec --onnx=a"; C+=" --fp16"; $C; eval "$C --b"; bash -c "cd sub && $C"; OUT=$($C; trtexec --d)',
    "trtexec --a `# why` \\\n --b\nA=1 B=2\nC=\ntrtexec --c=$A$B$C\n\\\n echo done",
    "N=(a b); n=${#N[@]}; for (( i=0; i<$n; i++ )); do trtexec --a=${N[$i]}; done\n"
    'for i in "${!N[@]}"; do [[ -z $n || $i == 1 && $n ]] && trtexec --a=${N[i]}; done',
    "f() { trtexec --onnx=$1; }\nX=$(f a); time f b; builtin cd sub; Y=`f c`",
    "L='a,b c'; IFS=,; for m in $L; do trtexec --a=$m; done; IFS=$'\\n\\t'; trtexec $L; unset IFS; trtexec $L",
    'trtexec() { command trtexec --fp16 "$@"; }\ntrtexec --onnx=a',
    'set -- A b; P=${1,,}; : ${Q:=3}; f() { trtexec --a=$P$Q$R $(basename "$(pwd)"); }; R=${2^^} f',
    "if ! [ a = b ] && [ ! -z a ]; then trtexec --a; fi",
    'run() { echo "$@"; "$@"; }\nrun trtexec --onnx=a --fp16',
]


@pytest.mark.parametrize("script", AS_IN_BASH)
def test_a_shell_script_makes_the_calls_that_bash_makes(script):
    check_exact(script, "build.sh")


AS_IN_MAKE = [
    "T ?= trtexec\nL := 2\nF = --a=$(L)\nL := 3\nF += --b\n"
    "a.plan: models/a.onnx\n\t@$(T) --onnx=$< --c=$@ \\\n\t  $(F)\n",
    "M = $(wildcard models/*.onnx)\nall: $(M:.onnx=.plan)\n%.plan: %.onnx\n\t-trtexec --onnx=$< --a=$* --b=$(@F)\n",
    "P = fp16\nifeq ($(P),fp16)\nF = --fp16\nelse\nF = --int8\nendif\nall:\n\tcd sub && trtexec $(F)\n\ttrtexec --b\n",
    "include env.mk\nall: a b\na: F = --fp16\nF = --x\n"
    "a b:\n\tfor n in 1 2; do trtexec --$@=$${n}$(LEVEL) $(F); done\n",
    "define build\ntrtexec --onnx=$(1) \\\n --a\nendef\n"
    "all:\n\t$(call build,a)\n\t$(foreach m,b c,$(call build,$(m));)\n",
    "D := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))\nL = 1\nL ?= 2\n"
    "all:\n\ttrtexec --onnx=$(D)$(subst a,b,$(basename $(firstword a.x c))) --a=$(shell pwd) --b=$(L)\n",
    "E = $(addprefix out/,$(addsuffix .plan,a b))\nall: $(E)\n$(E): out/%.plan: models/%.onnx\n\ttrtexec --onnx=$<\n",
]


@pytest.mark.parametrize("text", AS_IN_MAKE)
def test_a_makefile_makes_the_calls_that_make_makes(text):
    check_exact(text, "build.mk")


AS_IN_PYTHON = [
    'T = "trtexec"\nc = [T, f"--onnx={T}.onnx", "--a=%d" % (2 * 4)]\nc += ["--b"]\nc.append("--c")\nsubprocess.run(c)',
    'for n, b in [("a", 1), ("b", 2)]:\n'
    '    os.system("trtexec --onnx={}.onnx --a={b}".format(os.path.join("m", n), b=b))',
    'def build(name, half=False):\n    c = ["trtexec", "--onnx=" + name]\n    if half:\n        c.extend(["--fp16"])\n'
    '    subprocess.check_call(" ".join(c), shell=True, cwd="sub")\nif __name__ == "__main__":\n'
    '    build("a")\n    build("b", half=True)',
    'from pathlib import Path\nimport shlex\nD: Path = Path(__file__).resolve().parent\nos.chdir("sub")\nH = 1\n'
    'with open(os.devnull) as log:\n    try:\n        subprocess.run(("trtexec --onnx=" + str(D / "a")).split())\n'
    "    finally:\n        E = shlex.quote(os.path.dirname(os.path.abspath(__file__)))\n"
    '        subprocess.run(shlex.split("trtexec --a=" + E + (" --b" if H else "")))',
    'def build(level):\n    c = "trtexec --onnx=a"\n    if not_set:\n        return\n    if level:\n'
    '        os.system(c + " --a")\n        return\n    os.system(c)\nnot_set = 0\nbuild(1)\nbuild(0)',
]


@pytest.mark.parametrize("text", AS_IN_PYTHON)
def test_a_python_script_makes_the_calls_that_python_makes(text):
    text = f"import os, subprocess\n{text}"
    check_exact(text, "build.py")
    reading = read(text, "build.py")
    assert not any(reason.may_hide_a_build for reason in reading.reasons.values())


@pytest.mark.parametrize(
    ("name", "script", "found"),
    [
        ("a.sh", "$TRTEXEC --onnx=a \\\n $NONE $(cat flags)", ["--onnx=a ?$NONE ?$(cat flags)"]),
        ("a.sh", "trtexec --onnx=a \\ \n --fp16", [1]),
        ("a.md", "```\ntrtexec --onnx=a \\ \n --fp16\n```", ["--onnx=a --fp16"]),
        ("a.sh", "[ -f a.plan ] || trtexec --saveEngine=a.plan", ["--saveEngine=a.plan"]),
        ("a.sh", "[ -f b.plan ] || trtexec --saveEngine=a.plan", [1]),
        ("a.sh", "[ -f absent.onnx ] && trtexec --onnx=absent.onnx", [1]),
        ("a.sh", "if [ -f a.cache ]; then trtexec --int8; else trtexec --fp16; fi", [1, 1]),
        ("a.sh", "if probe; then trtexec --a; else exit 1; fi; trtexec --b", ["--a", "--b"]),
        ("a.sh", "probe && exit 0\ntrtexec --a", [1]),
        ("a.sh", "case $1 in -h) echo usage; exit 0;; esac\ntrtexec --a", ["--a"]),
        ("a.sh", "mkdir out && trtexec --a", ["--a"]),
        ("a.sh", "python has_int8.py && trtexec --a", [1]),
        ("a.sh", "X=$(probe) && trtexec --a", [1]),
        ("a.py", 'if not os.path.exists("b.plan"):\n run(["trtexec", "--saveEngine=a.plan"])', [1]),
        ("a.py", 'run(["trtexec", "--a"])\nclass A: pass\nrun(["trtexec", "--b"])', ["--a", 2]),
        ("a.py", 'if not ready():\n print("no")\n sys.exit(1)\nrun(["trtexec", "--a"])', ["--a"]),
        ("a.py", 'if done():\n sys.exit(0)\nrun(["trtexec", "--a"])', [1]),
        ("a.py", "a = 'trtexec'\n" + "a = (a, a)\n" * 99, [14]),
        ("a.sh", "$PYTHON export.py\ntrtexec --a\n$NEXT sub\ntrtexec --b", ["--a", 3]),
        ("a.sh", "python probe.py && trtexec --a || trtexec --b", [1, 1]),
        ("a.sh", "trtexec --a\nshopt -s extglob\ntrtexec --b", ["--a", 2]),
        ("a.sh", "(shopt -s extglob)\ntrtexec --b", ["--b"]),
        ("a.sh", "docker run --env-file e image trtexec --a", [1]),
        ("a.py", 'if not os.path.exists("a.plan"):\n run(["trtexec", "--saveEngine=a.plan"])', ["--saveEngine=a.plan"]),
        ("a.py", 'if args.half:\n run(["trtexec", "--a"])', [1]),
        ("a.mk", "a:\nifdef X\n\ttrtexec --a\nendif", [2]),
        ("a.sh", 'P=--fp16\nif [ "$1" ]; then P=--int8; fi\ntrtexec --onnx=a $P', ["--onnx=a ?$P"]),
        ("a.sh", "P=--fp16\n[ -f x ] && P=--int8\ntrtexec --onnx=a $P", ["--onnx=a ?$P"]),
        ("a.sh", 'A=(--onnx=a)\n[ -f x ] && A+=(--int8)\ntrtexec "${A[@]}"', ["--onnx=a ?$A"]),
        ("a.sh", "P=--fp16\nsource missing.sh\ntrtexec --onnx=a $P ${L:-3}", [2]),
        ("a.sh", "P=1\nwhile getopts p: o; do case $o in p) P=$OPTARG;; esac; done\ntrtexec --a=$P", ["--a=?$P"]),
        ("a.sh", "B=1\nwhile [ $B -lt 9 ]; do trtexec --a=$B; B=$((B * 2)); done", [2]),
        ("a.sh", "B=1\nfor ((B=2; B<$1; B++)); do trtexec --a=$B; done", [2]),
        ("a.sh", "f() { P=1; [ -f x ] && return; P=2; }\nf; trtexec --a=$P", ["--a=?$P"]),
        ("a.sh", "B=1; while IFS= read -r B; do trtexec --a=$B; done < sizes", [1]),
        ("a.mk", "F = --a\n$(eval F = --b)\na:\n\ttrtexec --c $(F)", [2]),
        ("a.py", """run(f"trtexec --a={f(b, 'c')} --fp16", shell=True)""", ["--a=?{f(b, 'c')} --fp16"]),
        ("a.py", 'c = "trtexec --a"\nif x: c += " --b"\nelif y: c += " --c"\nos.system(c)', [2]),
        ("a.py", 'c = ["trtexec", "--a"]\nmatch x:\n case 1: c.append("--b")\nrun(c)', [2]),
        ("a.py", 'c = ["trtexec", "--a"]\ndef f(d): d.append("--b")\nf(c)\nrun(c)', ["--a --b"]),
        ("a.py", 'P = "--a"\ndef f():\n global P\n P = "--b"\nf()\nrun(["trtexec", P])', [3]),
        ("a.bat", "if %ERRORLEVEL% NEQ 0 exit /b\ntrtexec --a ^\n --b\necho cd\ntrtexec --c", ["--a --b", "--c"]),
        ("a.bat", "for %%m in (a.x, b.x) do (\n trtexec --a=%%m --b=%%~nm\n)", [1]),
        ("a.bat", 'set P=1\nif "%1"=="x" (set P=2) else (set P=3)\ntrtexec --a=%P%', [2]),
        ("a.bat", "if defined X (\n trtexec --a\n) else (\n cd b\n)\ntrtexec --b", [1, 1]),
        ("a.bat", "set P=1\ncall more.bat\nset Q=2\ntrtexec --a=%P% --b=%Q%", [2]),
        ("a.ps1", "Push-Location b\ntrtexec --a\nPop-Location\ntrtexec --b", ["in b: --a", "--b"]),
        ("a.bat", "set P=1\ngoto end\nset P=2\n:end\ntrtexec --a=%P%", [2]),
        ("a.ps1", "$p = 1\nif ($x) {\n $p = 2\n trtexec --a\n}\ntrtexec --b=$p", [2, 2]),
        ("a.sh", "trtexec --fp16 $TRTEXEC_FLAGS --onnx=a", ["--fp16 ?$TRTEXEC_FLAGS --onnx=a"]),
        ("a.sh", "sudo $TRTEXEC --fp16 $TRTEXEC_FLAGS --onnx=a", ["--fp16 ?$TRTEXEC_FLAGS --onnx=a"]),
        ("a.sh", "T=$(find /opt/nv -name trtexec | head -1)\n$T --onnx=a", ["--onnx=a"]),
        ("a.sh", 'A=(--a --b); unset A[1]; trtexec "${A[@]}"', ["?$A"]),
        ("a.py", 'b = 1\nwhile b < 4:\n run(["trtexec", f"--a={b}"])\n b *= 2', [2]),
        ("a.py", 'm = "z"\n[run(["trtexec", "--a=" + m]) for m in names]', [2]),
        ("a.py", 'class A:\n def f(s): run("trtexec --a")\nclass B:\n def f(s): run("trtexec --b")', [1]),
        ("a.mk", "F = --a\ninclude absent.mk\nG ?= --b\na:\n\ttrtexec --c $(F) $(G)", [2]),
        ("a.py", 'c = ["trtexec", "--a"]\nc[1] = "--b"\nrun(c)', [2]),
        ("a.sh", "P=1; for m in $MODELS; do trtexec --a=$m$P; P=2; done", [1]),
        ("a.md", "```\ntrtexec --onnx=a\\b `\n --fp16\n```", ["--onnx=a/b --fp16"]),
        ("a.md", "```\ngit clone https://example.com/cloned.git\ncd cloned\n```\n```\ntrtexec --a\n```", ["--a"]),
        ("Dockerfile", 'FROM x\nENV B 4\nRUN trtexec --a=$B\nCMD ["trtexec", "--b"]', ["--a=4", "--b"]),
        ("build", '#!/usr/bin/env python3\nsubprocess.run(["trtexec", "--a"])', ["--a"]),
        ("a.sh", 'cd "$WORK"; trtexec --a', ["in ?$WORK: --a"]),
        ("a.sh", "if [ -d sub ]; then cd sub; fi; trtexec --a", ["in ?$PWD: --a"]),
        ("a.sh", "trtexec --saveEngine=<your engine> --fp16", ["--saveEngine=?<your engine> --fp16"]),
        ("a.sh", 'docker run --rm image bash -c "cd /x && trtexec --onnx=a"', ["in /x: --onnx=a"]),
        (
            "a.mk",
            "F = --fp16\nifdef X\nF = --int8\nendif\na:\n\ttrtexec --a $(F) $(shell x)",
            [2],
        ),
        ("a.py", 'c = ["trtexec", f"--onnx={a.m}"]\nif a.h:\n c.append("--fp16")\nrun(c)', [2]),
        (
            "a.bat",
            "@echo off\nset m=a\\b\nrem it's\ntrtexec.exe --onnx=%M%.onnx ^\n --fp16",
            ["--onnx=a/b.onnx --fp16"],
        ),
        ("a.bat", 'set P=1\nif "%1"=="x" (\n set P=2\n)\ntrtexec --a=%P%', [2]),
        ("a.ps1", '$m = "a\\b"\n& "C:\\T R\\trtexec.exe" --onnx=$m.onnx `\n --fp16', ["--onnx=a/b.onnx --fp16"]),
        ("Dockerfile", "FROM x\nARG B=4\nWORKDIR /w\nRUN cd a\nRUN trtexec \\\n# why\n --a=$B", ["in /w: --a=4"]),
        (
            "a.md",
            "It's\n\n1. Do\n   ```console\n   $ M=a\n   ```\n\nThen:\n\n    me@box:~$ trtexec --a=$M\n",
            ["--a=a"],
        ),
        ("a.md", "```\ntrtexec.exe --onnx=a\\b ^\n --fp16\n```", ["--onnx=a/b --fp16"]),
        ("a.md", "Run `trtexec --onnx=a`, or:\n2) ./trtexec --onnx=b \\\n --fp16", ["--onnx=a", "--onnx=b --fp16"]),
        ("a.sh", 'M="${1:-}"\n[[ -z $M || -z $2 ]] && exit 2\ntrtexec --onnx=$M', ["--onnx=?${1:-}"]),
        ("a.txt", "[I] &&&& RUNNING TensorRT.trtexec [TensorRT v8601] # trtexec --onnx=a b.onnx", ["--onnx=a b.onnx"]),
        ("a.log", "&&&& FAILED TensorRT.trtexec [b3] # C:\\A B\\trtexec.exe --onnx=m\\a.onnx", ["--onnx=m/a.onnx"]),
    ],
)
def test_what_cannot_be_followed_is_unknown_and_the_rest_is_read(name, script, found):
    assert calls(script, name) == found


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("a.sh", "B=1; [ -f x ] && B=2; trtexec --a=$B"),
        ("a.sh", "trtexec --a=<B>"),
        ("a.mk", "B = 1\na:\n\ttrtexec --a=$(B)"),
        ("a.py", 'B = int(input())\nos.system(f"trtexec --a={B}")'),
    ],
)
def test_the_user_can_give_a_variable(name, script):
    assert calls(script, name, B="7") == ["--a=7"]


@pytest.mark.parametrize(
    ("name", "script", "reasons"),
    [
        (
            "a.sh",
            "# trtexec --onnx=a\necho trtexec\nwhich trtexec",
            [SkipReason.COMMENT, SkipReason.PRINTED, SkipReason.NAMED],
        ),
        ("a.sh", 'T=trtexec\nC="$T --onnx=a"', [SkipReason.VARIABLE, SkipReason.UNUSED]),
        (
            "a.sh",
            "f() { trtexec --onnx=a; }\nexit; trtexec --onnx=a",
            [SkipReason.NEVER_CALLED, SkipReason.NOT_REACHED],
        ),
        ("a.sh", "if true; then trtexec --a; else trtexec --b; fi", [SkipReason.NOT_REACHED]),
        ("a.sh", "python a.py --with trtexec --onnx=a\n --fp16", [SkipReason.NO_CALL, SkipReason.STRANDED]),
        ("a.sh", "cat <<E\ntrtexec --onnx=a\nE\nit's trtexec --onnx=a", [SkipReason.HERE_DOCUMENT, SkipReason.SYNTAX]),
        ("a.md", "Run trtexec --onnx=a and wait.\n\n# About trtexec", [SkipReason.PROSE, SkipReason.NAMED]),
        (
            "a.mk",
            "define rule\ntrtexec --onnx=$(1)\nendef\n$(eval $(call rule,a))",
            [SkipReason.NOT_READ],
        ),
        ("a.py", 'print "trtexec --onnx=a"', [SkipReason.NOT_READ]),
        (
            "a.py",
            'c = ["trtexec", "--onnx=a"]\nrun(c)\nd = f"trtexec --onnx={m}"\nsend(d)',
            [SkipReason.VARIABLE, SkipReason.UNUSED, SkipReason.NO_CALL],
        ),
        (
            "a.py",
            'c = ["trtexec", "--onnx=a"]\ndef f(): c.append("--fp16")\nf()\nrun(c)',
            [SkipReason.VARIABLE],
        ),
        (
            "a.py",
            'c = ["trtexec", "--onnx=a"]\nhalf and c.append("--fp16")\nrun(c)',
            [SkipReason.UNUSED, SkipReason.NO_CALL, SkipReason.UNREAD_CODE],
        ),
        ("a.py", 'c = ["trtexec", "--onnx=a"]\nd = c\nd.append("--fp16")\nrun(c)', [SkipReason.VARIABLE]),
        ("a.py", 'c = "trtexec " + flags\nos.system(c)', [SkipReason.VARIABLE]),
        ("a.py", 'run(with_flags(["trtexec", "--onnx=a"]))', [SkipReason.NO_CALL]),
        ("a.bat", "rem trtexec --onnx=a\nif exist a trtexec --onnx=a", [SkipReason.COMMENT, SkipReason.NO_CALL]),
        ("a.sh", 'true || fail "trtexec is missing"', [SkipReason.NAMED]),
        ("a.log", "&&&& RUNNING TensorRT # trtexec --a\n&&&& PASSED TensorRT # trtexec --a", []),
        ("a.log", "&&&& RUNNING TensorRT.trtexec # trtexec --onnx=a\n--fp16", [SkipReason.WRAPPED]),
    ],
)
def test_a_mention_that_is_no_call_has_its_reason(name, script, reasons):
    assert [reason for _, reason in sorted(read(script, name).reasons.items())] == reasons


def test_flags_after_a_comment_in_a_continued_line_are_stranded():
    (call,) = read("trtexec --onnx=a \\\n # --int8 \\\n --fp16 \\\n --best\n\n--noTF32").calls
    assert (call.arguments, call.stranded) == (["--onnx=a"], {3: ["--fp16", "--best"], 6: ["--noTF32"]})


@pytest.mark.parametrize(
    ("line", "stranded"),
    [
        ("-v --fp16", "-v --fp16"),
        ("$HALF", "--fp16"),
        ("$MORE --fp16", "$MORE --fp16"),
        ("y:2x8 --fp16", "y:2x8 --fp16"),
        ("$PYTHON check.py --fp16", ""),
        ("$TRTEXEC --loadEngine=a.plan", ""),
    ],
)
def test_a_line_that_lost_its_backslash_need_not_start_with_a_flag(line, stranded):
    call = read(f"HALF=--fp16\ntrtexec --onnx=a\n  {line}").calls[0]
    assert shown(" ".join(call.stranded.get(3, []))) == stranded


PIECES = [*"\"'`$(){}[]\\\n\t #;:%=<>*&|", "trtexec ", "--onnx=", "for a in ", "do ", "done", "a", "$a", "if ", "then "]
PIECES += ["fi", "case ", " in ", "esac", "f() ", "f ", "eval ", "```\n", "\n\t", "<<a", "function ", "while ", "cd "]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["sh", "mk", "md", "py", "bat", "ps1", "docker"])
)
def test_no_script_trips_the_reader_or_hides_a_mention(pieces, suffix):
    text = "".join(pieces)
    reading = read(text, f"a.{suffix}")
    accounted = reading.reasons.keys() | {line for call in reading.calls for line in call.all_lines()}
    assert {number for number, line in enumerate(text.split("\n"), 1) if MENTION.search(line)} <= accounted


@given(st.lists(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])) | st.sampled_from(PIECES)))
def test_quoted_arguments_are_read_exactly(values):
    words = [f"--a={value}" for value in [*values, "".join(values)]]
    script = f'set -euo pipefail\ncd "$(dirname "$0")"\n{shlex.join(["trtexec", *words])}\n'
    (call,) = read(script).calls
    assert json.dumps([call.folder, call.arguments]) == json.dumps([str(Path.cwd()), words])


@pytest.mark.parametrize(
    "script",
    [
        "for a in {1..999}; do for b in {1..999}; do :; done; done",
        "trtexec " + "$(" * 5000,
        "( " * 5000 + "a" + " )" * 5000,
    ],
)
def test_a_script_without_end_is_refused(script):
    with pytest.raises(InputError, match="give init a log of it"):
        read(script)
