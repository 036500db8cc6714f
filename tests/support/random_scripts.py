"""Seeded shell scripts, Makefiles and Python scripts, from inside the subsets that `init` reads and from outside."""

import random
from itertools import count

TF32 = "NVIDIA_TF32_OVERRIDE"


class Writer:
    chance_of_outside = 0.25

    def __init__(self, seed, stays_inside):
        self.random, self.stays_inside, self._numbers = random.Random(seed), stays_inside, count()

    def pick(self, inside, outside=()):
        if outside and not self.stays_inside and self.random.random() < self.chance_of_outside:
            return self.random.choice(outside)
        return self.random.choice(inside)

    def several(self, write, most):
        return [write() for _ in range(self.random.randint(1, most))]

    def model(self):
        return f"--onnx=m{next(self._numbers)}.onnx"


class ShellWriter(Writer):
    def script(self):
        start = "ROOT=$PWD; A=1; B='p q'; C=; L=(x 'y z'); set -- s t\n"
        function = f"f() {{\nlocal C=$1\n{self.block(1, 0, in_function=True)}\n}}\n"
        return f"{start}{function}{self.block(0, 0, calls_f=True)}\n{self.call()}\n"

    def word(self):
        inside = ["$A", '"$B"', "$B", "$C", '"${L[@]}"', "${C:-d}", "${B% *}", "${A:+e}", "--k={1,2}", "'$A'", '"$@"']
        inside += ["${#L[@]}", "$((2 * 3))", '"$C"', "${B/p/r}", '"$1"', "$(basename a/b.c .c)", "\\$"]
        outside = ["${B:1}", "$(echo u v)", "${!A}", "${#B}", "$((N++))", '${C:-"u v"}', '"x$@"', "{a,b}{c,d}"]
        outside += ["${B//[pq]/r}", "$(basename a/b | rev)", "$((010))", "$((-2 ** 2))", '"$*"', "${B^}", "${D:=5}$D"]
        return self.pick(inside, outside)

    def call(self):
        inside = ["", "", "", f"{TF32}=0 ", "A=7 ", "time ", f"env {TF32}=1 ", "timeout 9 ", "command "]
        start = self.pick(inside, ["echo y | xargs ", f"env -u {TF32} ", "$(echo echo) ", "env -C / "])
        return f"{start}trtexec {self.model()} {' '.join(self.several(self.word, 3))}"

    def test(self):
        inside = ['[ "$A" = 1 ]', '[ -z "$C" ]', "[[ $B == p* ]]", "true", "false", '! [ "$A" != 2 ]']
        inside += ['[[ -n $C && $A != "*" ]]', '[ "$A" = 2 ] || [ "$C" ]', '[ "$A" ] && false']
        return self.pick(inside, ["holds", "fails", "[ -d sub ]", "[ -f none ]", "(( A > 1 ))", "fails || holds"])

    def plain(self, loops, in_function, calls_f):
        inside = ["A=2", "A=3 C=$A", "B+=' r'", "C=c", "L+=(w)", "L=($B)", f"export {TF32}=0", f"{TF32}=2"]
        inside += [
            f"unset {TF32}",
            'cd "$ROOT/sub"',
            'cd "$ROOT"',
            "set -- u",
            "set -a",
            "export A=4 C=$A",
            ": ${C:=g}",
        ]
        inside += [
            'source "$ROOT/env.sh"',
            "eval 'A=5'",
            "A=6 &",
            "echo | A=8",
            "trap 'A=9' EXIT",
            "IFS=' q'; unset IFS",
        ]
        inside += [": <<E\n  E\nA=0\nE", "set -e", "shift || true"]
        inside += ["break", "continue", "break 2", "continue 2"] * bool(loops)
        inside += ["unset A"] * (not (in_function and self.stays_inside))
        inside += ["return", "return 1", "local A=l"] * in_function + ["f k", "f 'm n' o", "A=j f i"] * 2 * calls_f
        outside = ["read A <<< 4", "A=$(echo 2)", "declare -n A=B", "L[0]=v", "IFS=p", "shopt -s expand_aliases"]
        outside += ["alias trtexec=true", "eval $(echo A=2)", "trap 'A=9' DEBUG", "let A=7", "set -f", "exit", "exit 0"]
        outside += ["printf -v A 3", "$(echo cd) /", "export $(echo A=3)", "declare -i A", "unset -f f", "(( A++ ))"]
        outside += [f"export -n {TF32}", "trtexec() { :; }", "pushd / >/dev/null", "source <(echo A=2)", "exec true"]
        return self.pick(inside, outside)

    def block(self, depth, loops, in_function=False, calls_f=False):
        return "\n".join(self.several(lambda: self.statement(depth, loops, in_function, calls_f), 4 - depth))

    def statement(self, depth, loops, in_function, calls_f):
        def block(inner_loops=loops):
            return self.block(depth + 1, inner_loops, in_function, calls_f)

        def plain():
            return self.plain(loops, in_function, calls_f)

        if depth > 2 or self.random.random() < 0.5:
            return self.pick([self.call, plain])()
        inside = [
            lambda: f"if {self.test()}; then\n{block()}\nfi",
            lambda: f"if {self.test()}; then\n{block()}\nelif {self.test()}; then\n{block()}\nelse\n{block()}\nfi",
            lambda: (
                f"for {self.pick('AC')} in {self.pick(['1 2', '$B'], ['$(echo 1 2)'])}; do\n{block(loops + 1)}\ndone"
            ),
            lambda: (
                f"for ((i{depth}{+in_function}=0; i{depth}{+in_function}<2; i{depth}{+in_function}++)); do\n"
                f"{block(loops + 1)}\ndone"
            ),
            lambda: f"{self.test()} {self.pick(['&&', '||'])} {{\n{block()}\n}}",
            lambda: f"{self.test()} && {self.call()} || {{\n{block()}\n}}",
            lambda: f"(\n{self.block(depth + 1, 0, False, calls_f)}\n{self.pick(['exit', 'exit 1', ':'])}\n) || A=2",
            lambda: f"case $A in\n1|3)\n{block()}\n{self.pick([';;'], [';&', ';;&'])}\n*)\n{block()}\n;;\nesac",
            lambda: f"bash -c 'trtexec {self.model()} ${{A:-unset}}'",
        ]
        outside = [
            lambda: f"while read A; do\n{block(loops + 1)}\ndone <<< $'1\\n2'",
            lambda: f"echo 1 | while read C; do\n{block(1)}\ndone",
            lambda: f"until holds; do\n{block(loops + 1)}\ndone",
            lambda: f"bash <<E\n{self.call()}\nE",
        ]
        return self.pick(inside, outside)()


class MakeWriter(Writer):
    # One line from outside ends the reading of a whole Makefile.
    chance_of_outside = 0.05

    def script(self):
        lines = ["all: one two x.plan", "A = 1", "B := b", "C =", *self.several(self.line, 8)]
        for head in ("one: models/a.onnx", "two: three", "three:", "%.plan:"):
            lines += [head, *self.several(self.recipe, 2), *self.several(self.line, 2)]
        return "\n".join(lines) + "\n"

    def value(self, name):
        # A variable refers only to earlier ones, since make refuses a cycle.
        earlier = {"A": [], "B": ["A"]}.get(name, ["A", "B"])
        inside = ["0", "v", "p q", "w # why"] + [""] * (not self.stays_inside)
        for other in earlier:
            inside += [f"$({other})", f"$({other}:v=u)", f"$(addprefix -,$({other}))", f"$(subst p,r,$({other}))"]
        return self.pick(inside, ["$(shell echo s)", "$(if x,y,z)", "$(word 2,a b)", "$(NONE)"])

    def assignment(self):
        name = self.pick(["A", "B", "C", TF32])
        start = self.pick(["", "", "", "export "], ["override "])
        return f"{start}{name} {self.pick(['=', ':=', '+=', '+=', '?='], ['!= echo'])} {self.value(name)}"

    def condition(self):
        return self.pick(["ifeq ($(A),1)", "ifneq ($(B), b)", "ifdef C", "ifndef A", 'ifeq "$(B)" "b"'], ["ifdef NONE"])

    def line(self):
        inside = [self.assignment] * 5 + [
            lambda: f"{self.condition()}\n{self.assignment()}\nelse\n{self.assignment()}\nendif",
            lambda: self.pick(
                [f"export {TF32}\n{TF32} ?= 0", "include env.mk", "-include none.mk"], [f"unexport {TF32}"]
            ),
            lambda: self.pick(["define A\nd\nendef", ".PHONY: all", "one: models/b.onnx"], ["export", ".ONESHELL:"]),
        ]
        outside = [
            lambda: f"{self.pick(['one', 'two', 'all', '%.plan', '%e'])}: {self.assignment()}",
            lambda: f"{self.pick(['one', 'two', 'x.plan'])}: {self.assignment()}",
            lambda: self.pick(["$(eval A = e)", "undefine A", "private B = h", "N = A\n$(N) = n", "VPATH = sub"]),
            lambda: f"one:\n{self.recipe()}",
        ]
        return self.pick(inside, outside)()

    def recipe(self):
        words = self.several(lambda: self.pick(["$(A)", "$(B)", "$(C)", "$@", "$^", "$(@D)", "$${A:-none}"]), 4)
        start = self.pick(["", "@", "-", "cd $(CURDIR)/sub && ", "cd $(CURDIR); \\\n\t"], ["fails || ", "holds && "])
        line = f"\t{start}trtexec {self.model()} {' '.join(words)}"
        return self.pick([line, line, f"{self.condition()}\n{line}\nendif"])


class PythonWriter(Writer):
    def script(self):
        start = [
            "import os, subprocess, sys",
            "ROOT = os.path.dirname(__file__)",
            "a, b, c = 1, 'p', ['--c']",
            "d = []",
        ]
        start += ["def f(a, d):", *self.indented(self.block(1, False, True))]
        return "\n".join([*start, *self.block(0, False, False), self.call()]) + "\n"

    def indented(self, lines):
        return ["    " + line for text in lines for line in text.split("\n")]

    def call(self):
        word = self.pick(["b", "str(a)", "f'{a}{b}'", "'%s-%d' % (b, 2)", "*c", "*d"], ["b.upper()", "c[0]"])
        option = self.pick(["", "", ", cwd=ROOT + '/sub'"], [f", env={{**os.environ, '{TF32}': '3'}}"])
        as_list = f"subprocess.run(['trtexec', '{self.model()}', {word}] + c{option})"
        return self.pick([as_list, as_list, f"os.system('trtexec {self.model()} ' + ' '.join(d))"])

    def block(self, depth, in_loop, in_function):
        return self.several(lambda: self.statement(depth, in_loop, in_function), 5 - depth)

    def statement(self, depth, in_loop, in_function):
        def nested(head, is_in_loop=in_loop):
            return "\n".join([head, *self.indented(self.block(depth + 1, is_in_loop, in_function))])

        test = self.pick(["a == 1", "not a", "d", "b != 'p'"], ["len(b) > 1", "len(b) == 1", "os.getenv('X')"])
        inside = [
            "a = 0",
            "a += 1",
            "d.append(b)",
            "d += ['--e']",
            "d = c + d",
            "d = [*c]",
            "os.chdir(ROOT + '/sub')",
        ]
        inside += [f"os.environ['{TF32}'] = '0'"] + ["break", "continue"] * in_loop
        inside += ["return"] if in_function else ["d = c", "c.extend(['--f'])", "b += 'q'", "f(1, d)", "f(0, d=c)"]
        outside = [
            "d.insert(0, 'i')",
            "d[:] = ['j']",
            "[d.append(x) for x in 'k']",
            "a and d.append('l')",
            "sys.exit()",
        ]
        outside += [
            f"os.environ.update({TF32}='4')",
            "exec('d.append(b)')",
            "(a := 5)",
            "d.clear()",
            "list.append(d, 'm')",
        ]
        outside += [f"os.environ.pop('{TF32}', 0)", "(lambda: os.chdir('/'))()"] + ["list(map(f, [1], [d]))"] * (
            not in_function
        )
        if depth > 2 or self.random.random() < 0.6:
            return self.pick([self.call(), self.pick(inside, outside)])
        return self.pick(
            [
                lambda: nested(f"if {test}:") + "\n" + nested("else:"),
                lambda: nested(f"if {test}:"),
                lambda: nested("for a in (1, 0):", True) + self.pick([""], ["\n" + nested("else:")]),
            ],
            [
                lambda: nested("for a in range(2):", True),
                lambda: nested("try:") + "\n    int('x')\n" + nested("except ValueError:"),
                lambda: nested("try:") + "\n" + nested("finally:", False),
            ],
        )()


WRITERS = {"build.sh": ShellWriter, "build.mk": MakeWriter, "build.py": PythonWriter}
