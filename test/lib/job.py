"""job.py SCENARIO: job control around prof-record, in an interactive bash on a terminal of its own."""
import os
import pty
import re
import select
import signal
import sys


class Terminal:
    def __init__(self):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            for number in signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP:
                signal.signal(number, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "-i"], dict(os.environ, PS1="", TERM="dumb", HISTFILE=""))
        self.seen = ""

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.seen)):
            assert select.select([self.fd], [], [], 20)[0], f"no {pattern!r} in {self.seen!r}"
            self.seen += os.read(self.fd, 4096).decode()
        self.seen = self.seen[found.end():]
        return found


def interrupted_loop(t):
    t.type("""bash -c 'for i in 1 2; do prof-record -o $i.out sh -c "echo run\\$((40 + $i)); exec sleep 5"; done'\n""")
    t.expect("run41")
    t.type("\3")
    t.type("echo status=$?\n")
    assert t.expect(r"status=(\d+)")[1] == "130"
    assert os.path.exists("1.out") and not os.path.exists("2.out")


def stops_itself(t):
    t.type("prof-record sh -c 'kill -STOP $$; exit 7'\n")
    t.expect("Stopped")
    t.type("fg; echo status=$?\n")
    assert t.expect(r"status=(\d+)")[1] == "7"


def suspended(t):
    t.type("prof-record sh -c 'echo run$((41)); read line; exit $line'\n")
    t.expect("run41")
    t.type("\x1a")
    t.expect("Stopped")
    t.type("echo go$((1)); fg; echo status=$?\n")
    t.expect("go1")
    t.type("9\n")
    assert t.expect(r"status=(\d+)")[1] == "9"


terminal = Terminal()
try:
    globals()[sys.argv[1]](terminal)
finally:
    os.close(terminal.fd)
