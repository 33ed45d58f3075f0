"""The jobs of the benchmark of growth. Each one's right answer follows from its algorithm, and was
written down before prof-diff saw the job. The rules were shaped on SHAPING. A job of HELD_OUT that
leads to a change in the rules must move there, and be replaced."""
import random
from dataclasses import dataclass
from typing import Callable, Optional


@dataclass
class Job:
    name: str
    command: list[str]  # in /usr/bin; the input file, if there is one, is called in-{size}
    cause: Optional[str] = None  # matches the functions that do the superlinear work; None if there is none
    text: Optional[Callable[[int], str]] = None  # the input of a size


def sqlite(sql: str, database: str = ":memory:") -> list[str]:
    """The column k is a permutation of the column id, so a join of the two has one row for each."""
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n where i < {size}) " \
           "select i as id, i * 2654435761 % {size} + 1 as k from n"
    return ["sqlite3", database, f"create table t as {rows}; {sql}"]


def python(code: str) -> list[str]:
    return ["python3", "-c", "n = {size}\n" + code]


def perl(code: str) -> list[str]:
    return ["perl", "-e", "my $n = {size}; " + code]


def lua(code: str) -> list[str]:
    return ["lua5.4", "-e", "local n = {size} " + code]


def ruby(code: str) -> list[str]:
    return ["ruby", "--disable-gems", "-e", "n = {size}; " + code]


def php(code: str) -> list[str]:
    return ["php", "-n", "-d", "memory_limit=-1", "-r", "$n = {size}; " + code]


def guile(code: str) -> list[str]:
    return ["guile", "--no-auto-compile", "-c", "(define n {size}) " + code]


def script(code: str) -> Callable[[int], str]:
    return lambda n: code.replace("{size}", str(n)) + "\n"


def words(n: int) -> str:
    chance = random.Random(1)
    return "".join(f"w{chance.randrange(n)} {chance.getrandbits(48):x}\n" for _ in range(n))


def elements(n: int) -> str:
    return "<r>" + "".join(f'<a k="{i}"/>' for i in range(n)) + "</r>"


COPY = "mem(move|cpy)"
SCAN = "sqlite3VdbeExec|sqlite3BtreeNext"

SHAPING = [
    Job("sqlite-join", sqlite("pragma automatic_index = off; select count(*) from t a, t b where a.k = b.id"), SCAN),
    # The function that shifts the list is static, so a stripped Python has only its module's row for it.
    Job("python-insert", python("a = []\nfor i in range(n): a.insert(0, i)"), "<python3|list_insert|ins1"),
    Job("python-bytes", python("s = b''\nfor i in range(n): s += b'0123456789'"), COPY),
    Job("perl-unique", perl("my @u; for my $x (1 .. $n) { push @u, $x unless grep { $_ eq $x } @u }"),
        "Perl_(pp_grepwhile|pp_seq|sv_eq_flags|runops_standard)"),
    Job("lua-append", lua("local s = '' for i = 1, n do s = s .. 'abcdefgh' end"), COPY),
    Job("ruby-include", ruby("a = []; n.times { |i| s = i.to_s; a << s unless a.include?(s) }"),
        "rb_(ary_includes|equal|str_equal)"),
    Job("jq-prepend", ["jq", "-n", "reduce range({size}) as $i ([]; [$i] + .) | length"],
        "jv_array_(concat|append|set|get)"),
    Job("make-append", ["make", "-f", "in-{size}"], f"variable_(buffer_output|expand)|{COPY}|strlen|strchr",
        lambda n: "".join(f"X := $(X) file{i}.o\n" for i in range(n)) + "all:;@:\n"),

    Job("sqlite-indexed", sqlite("create index i on t(id); select count(*) from t a, t b where a.k = b.id")),
    Job("python-dict", python("d = {}\nfor i in range(n): d[str(i)] = [i]")),
    Job("perl-sort", perl("srand 1; my @a = sort { $a <=> $b } map { rand } 1 .. $n")),
    Job("lua-strings", lua("local t = {} for i = 1, n do t[i] = 'k' .. i end table.concat(t)")),
    Job("ruby-hash", ruby("h = {}; n.times { |i| h[i.to_s] = i }")),
    Job("jq-group", ["jq", "-n", "[range({size}) | {k: (. * 7919 % 1009)}] | group_by(.k) | length"]),
    Job("mawk-count", ["mawk", "{ seen[$1]++; seen[$2]++ }", "in-{size}"], text=words),
    Job("gzip", ["gzip", "-c", "in-{size}"], text=words),

    Job("sqlite-rank", sqlite("select sum((select count(*) from t b where b.k < a.k)) from t a"), SCAN),
    Job("python-member", python("a = []\nfor i in range(n):\n if (i, i) not in a: a.append((i, i))"),
        "PyObject_RichCompare|PySequence_Contains|list_contains"),
    Job("python-pop", python("a = list(range(n))\nwhile a: a.pop(0)"), COPY),
    Job("perl-prepend", perl("my $s = ''; $s = \"line $_\\n\" . $s for 1 .. $n"), f"{COPY}|Perl_pp_multiconcat"),
    Job("lua-insert", lua("local t = {} for i = 1, n do table.insert(t, 1, i) end"), "lua_[gs]eti"),
    Job("php-member", php('$a = []; for ($i = 0; $i < $n; $i++) if (!in_array("$i.x", $a)) $a[] = "$i.x";'),
        "zendi_smart_streq|is_numeric_string|in_array"),
    Job("xmllint-siblings", ["xmllint", "--xpath", "count(/r/a[count(preceding-sibling::a) mod 2 = 0])", "in-{size}"],
        "xmlXPath(NextPrecedingSibling|NodeSetAddUnique|NodeCollectAndTest)", elements),
    Job("ruby-append", ruby("s = ''; n.times { s += 'abcdefgh' }"), f"{COPY}|rb_str_plus"),

    # A temporary database with a small cache, which the larger sizes spill.
    Job("sqlite-spill", sqlite("pragma cache_size = 200; create index i on t(k); "
                               "select count(*) from t a, t b where a.id = b.k", "")),
    Job("python-sort", python("import random\nrandom.seed(1)\nsorted(str(random.random()) for i in range(n))")),
    Job("perl-hash", perl("my %h; $h{\"k$_\"} = $_ for 1 .. $n; my $s; $s += $h{$_} for keys %h")),
    Job("lua-sort", lua("math.randomseed(1) local t = {} for i = 1, n do t[i] = math.random() end table.sort(t)")),
    Job("php-map", php('$a = []; for ($i = 0; $i < $n; $i++) $a["k$i"] = [$i]; ksort($a);')),
    Job("xmllint-parse", ["xmllint", "--noout", "in-{size}"], text=elements),
    Job("sort", ["sort", "--parallel=1", "in-{size}"], text=words),
    Job("bash-loop", ["bash", "-c", "declare -A h; for ((i = 0; i < {size}; i++)); do h[k$i]=$i; done"]),

    # Each of these copies all that it has so far, for each item.
    Job("gawk-prepend", ["gawk", '{ all = $0 "\\n" all } END { print length(all) }', "in-{size}"], COPY, words),
    Job("sed-reverse", ["sed", "1!G;h;$!d", "in-{size}"], COPY, words),
    Job("cmake-append", ["cmake", "-P", "in-{size}"], COPY,
        script("foreach(i RANGE {size})\nlist(APPEND all src/file${i}.c)\nendforeach()")),
    Job("tcl-insert", ["tclsh8.6", "in-{size}"], "Tcl_ListObjReplace",
        script("set l {}; for {set i 0} {$i < {size}} {incr i} { set l [linsert $l 0 $i] }")),
    Job("guile-append", guile("(do ((i 0 (+ i 1)) (l '() (append l (list i)))) ((= i n)))"), "scm_append"),
    Job("python-flatten", python("sum(([i, i] for i in range(n)), [])"), "PyNumber_Add|list_concat"),
    Job("php-consume", php("$s = str_repeat('token ', $n); while ($s !== '') $s = substr($s, 6);"),
        f"{COPY}|zif_substr"),
    # Each of these walks a list or a text from its start, for each item.
    Job("zsh-append", ["zsh", "-fc", "a=(); for ((i = 0; i < {size}; i++)); do a+=($i); done"], "arrlen"),
    Job("make-word", ["make", "-f", "in-{size}"], f"find_next_token|func_word|{COPY}|strlen",
        lambda n: f"L := {' '.join(map(str, range(1, n + 1)))}\nX := $(foreach i,$(L),$(word $(i),$(L)))\nall:;@:\n"),
    Job("jq-slices", ["jq", "-n", '("x" * {size}) as $s | [range({size}) | $s[.:. + 1]] | length'],
        "jv_string_(slice|length_codepoints)|jvp_utf8_next"),
    # The match is tried from each blank, and runs to the last blank. The shell makes it a child process.
    Job("bash-trim", ["dash", "-c", r"cat in-{size} | bash -c 'read -r; ! [[ $REPLY =~ \ +$ ]]'"],
        "re_search|check_matching|regexec", lambda n: f"a{' ' * n}b\n"),
    # The kernel copies the whole file for each line that is added.
    Job("perl-reread", perl("open my $f, '+>', undef; for (1 .. $n) { syswrite $f, 'x' x 200; sysseek $f, 0, 0; "
                            "sysread $f, $all, 200 * $_ }"),
        r"(\b|_)read\b|Perl_pp_sysread"),
    # Long division by a power of ten, once for each few digits.
    Job("python-digits", python("import sys\nsys.set_int_max_str_digits(0)\nstr(1 << 8 * n)"),
        "PyObject_Str|long_to_decimal_string"),
    # Each product is as long as all the factors so far.
    Job("guile-factorial", guile("(do ((i 1 (+ i 1)) (p 1 (* p i))) ((> i n)))"), "gmp[nz]_mul|scm_product"),

    Job("gawk-sort", ["gawk", "{ a[NR] = $2 } END { print asort(a) }", "in-{size}"], text=words),
    Job("sed-replace", ["sed", "-E", r"s/(w[0-9]+) (.*)/\2 \1/", "in-{size}"], text=words),
    Job("grep-list", ["grep", "-cFf", "in-{size}", "in-{size}"], text=words),
    Job("tcl-dict", ["tclsh8.6", "in-{size}"],
        text=script("for {set i 0} {$i < {size}} {incr i} { dict set d k$i $i }; lsort [dict keys $d]")),
    Job("guile-sort", guile("(sort (map (lambda (i) (number->string (random n))) (iota n)) string<?)")),
    Job("git-search", ["git", "grep", "--no-index", "--threads=1", "-cE", "[0-9]+[a-f]{3}", "in-{size}"], text=words),
    Job("m4-define", ["m4", "-H", "1000003", "in-{size}"],
        text=lambda n: "".join(f"define(`m{i}', `eval({i} * 2)')m{i}\n" for i in range(n))),
    Job("bc-sum", ["bc", "-q", "in-{size}"], text=script("for (i = 0; i < {size}; i++) s += i * i; s; halt")),
    Job("dash-pipeline", ["dash", "-c", "tr a-f A-F <in-{size} | sort --parallel=1 | uniq -c | wc -l"], text=words),
    Job("zsh-count", ["zsh", "-fc", "typeset -A h; for ((i = 0; i < {size}; i++)); do h[k$i]=$i; done"]),
    Job("sqlite-window", sqlite("select sum(r) from (select rank() over (order by k) as r from t)")),
    Job("python-json", python("import json\njson.loads(json.dumps([{'id': i, 'tags': [str(i)]} for i in range(n)]))")),
]

HELD_OUT = [
    # Each of these moves or copies all that it has, for each item.
    Job("ruby-prepend", ruby("s = +''; n.times { s.prepend('abcdefgh') }"), f"{COPY}|rb_str_(update|prepend)"),
    Job("perl-splice", perl("my @a = (0, 0); splice @a, @a / 2, 0, $_ for 1 .. $n"), f"{COPY}|Perl_pp_splice"),
    Job("perl-recopy", perl("my @a; @a = ($_, @a) for 1 .. $n"),
        "Perl_(pp_aassign|sv_setsv_flags|newSVsv_flags|sv_mortalcopy|av_clear)"),
    Job("mawk-consume", ["mawk", "{ while ($0 != \"\") $0 = substr($0, 7) }", "in-{size}"], COPY,
        lambda n: "token " * n + "\n"),
    Job("sqlite-concat", ["sqlite3", ":memory:", "with recursive n(i, s) as (select 1, '' union all select i + 1, "
                          "s || 'abcdefgh' from n where i < {size}) select max(i) from n"], COPY),
    # Each of these walks a list or a text from its start, for each item.
    Job("ruby-index", ruby("a = (0...n).map { |i| [i] }; a.each { |x| a.index(x) }"),
        "rb_(ary_index|equal|exec_recursive)"),
    Job("ruby-characters", ruby('s = "\\u00e9" * n; n.times { |i| s[i] }'), "rb_str_(subpos|substr)|str_utf8_nth"),
    Job("bash-characters", ["bash", "-c", "printf -v s %{size}s; for ((i = 0; i < {size}; i++)); do c=${s:i:1}; done"],
        f"strlen|strcpy|{COPY}|parameter_brace_substring"),
    Job("perl-environment", perl("$ENV{\"k$_\"} = 1 for 1 .. $n"), "setenv|putenv|__add_to_environ|strncmp"),
    Job("sqlite-pages", ["sqlite3", ":memory:", ".read in-{size}"], SCAN,
        lambda n: f"create table t as select value as k from generate_series(1, {n});\n" +
        "".join(f"select k from t limit 10 offset {i};\n" for i in range(0, n, 10))),
    Job("jq-subtract", ["jq", "-n", "[range({size})] as $a | $a - $a | length"], "jv_(equal|array_get)"),
    Job("guile-ref", guile("(define l (iota n)) (for-each (lambda (i) (list-ref l i)) l)"), "scm_list_ref"),
    Job("xmllint-union", ["xmllint", "--xpath", "count(/r/a[@k mod 2 = 0] | /r/a[@k mod 2 = 1])", "in-{size}"],
        "xmlXPathNodeSetMerge", elements),
    Job("sed-loop", ["sed", ":a;s/x/y/;ta", "in-{size}"], "re_search|regexec|mem(chr|move|cpy)", lambda n: "x" * n + "\n"),
    # Each few digits multiply the whole number so far.
    Job("python-parse", python("import sys\nsys.set_int_max_str_digits(0)\nint('7' * n)"), "PyLong_FromString"),

    Job("ruby-sort", ruby("srand 1; Array.new(n) { rand.to_s }.sort.uniq")),
    Job("ruby-scan", ruby("('word 12 ' * n).scan(/[a-z]+|[0-9]+/).tally")),
    Job("perl-split", perl("my $s = join ',', 1 .. $n; my @a = reverse split /,/, $s; $s =~ s/1/one/g")),
    Job("python-heap", python("import heapq\nh = []\nfor i in range(n): heapq.heappush(h, i * 7919 % 100003)\n"
                              "while h: heapq.heappop(h)")),
    Job("php-words", php("$w = explode(' ', str_repeat('a bb ccc ', $n)); sort($w); array_count_values($w);")),
    Job("lua-gsub", lua("local s = ('one two '):rep(n) for w in s:gsub('o', '0'):gmatch('%w+') do end")),
    Job("jq-unique", ["jq", "-Rn", "[inputs | split(\" \")[0]] | unique | length", "in-{size}"], text=words),
    Job("sqlite-group", sqlite("select count(*) from (select k % 1000, group_concat(id) from t group by 1)")),
    Job("xmllint-format", ["xmllint", "--format", "in-{size}"], text=elements),
    Job("tcl-append", ["tclsh8.6", "in-{size}"],
        text=script("for {set i 0} {$i < {size}} {incr i} { lappend l $i; append s $i }; join [lreverse $l]")),
    Job("make-patterns", ["make", "-f", "in-{size}"],
        text=lambda n: f"L := {' '.join(f'f{i}.c' for i in range(n))}\nX := $(sort $(L:.c=.o))\nall:;@:\n"),
    Job("bash-array", ["bash", "-c", "mapfile a <in-{size}; for x in \"${a[@]}\"; do b+=(\"${x%% *}\"); done"], text=words),
    Job("xz", ["xz", "-1", "-T1", "-c", "in-{size}"], text=words),
    Job("git-hash", ["git", "hash-object", "in-{size}"], text=lambda n: "a line of a long file\n" * n),
    Job("tsort", ["tsort", "in-{size}"], text=lambda n: "".join(f"t{i // 2} t{i}\n" for i in range(1, n))),
]
