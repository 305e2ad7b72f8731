"""Stands between the harness and the core table, and goes wrong as its first argument says.

It does so on a call whose scope is `trap`. It first starts three processes, whose pids it adds to the file
that its second argument names. The way `record` only writes the exchange there.
"""

import io
import json
import os
import signal
import subprocess
import sys

WAY, FILE = sys.argv[1:3]
del sys.argv[1:3]
import core_adapter  # noqa: E402  # it reads the arguments that are left

OUT = sys.stdout


def litter():
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(["sleep", "600"], env={}, **quiet)  # it holds stdout open
    detached = subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=subprocess.DEVNULL, **quiet)
    orphan = subprocess.check_output(
        ["sh", "-c", "sleep 600 >/dev/null & echo $!"], start_new_session=True, **quiet
    )
    with open(FILE, "a") as file:
        print(os.getpid(), child.pid, detached.pid, int(orphan), file=file)


def say(text):
    OUT.buffer.write(text if isinstance(text, bytes) else json.dumps(text).encode() + b"\n")
    OUT.buffer.flush()


def go_wrong(id):
    litter()
    print("an early line\n" * 50 + "last words \x1b[2J", file=sys.stderr, flush=True)
    match WAY:
        case "exit":
            os._exit(3)
        case "signal":
            os.kill(os.getpid(), signal.SIGKILL)
        case "half":
            say(b'{"id": ')
        case "garbage":
            say(b"Listening on \x1b[31m\xff\n")
        case "id":
            say({"id": id + 70, "result": 0})
        case "shape":
            say({"id": id, "result": "1"})
        case "seam":
            say({"id": id, "seam": "sleep"})
    while WAY == "stdout":
        say(b"x" * 65536)
    while WAY == "lines":
        say({"id": id, "seam": "lock"})
        say({"id": id, "seam": "unlock"})
    while WAY == "stderr":
        print("noise " * 10_000 + "\nlast words", file=sys.stderr, flush=True)
    signal.pause()


def lines(source):
    for line in source:
        request = json.loads(line)
        if WAY == "record":
            with open(FILE, "a") as file:
                file.write(f"> {line}")
        elif request.get("scope") == "trap":
            go_wrong(request["id"])
        yield line
    if WAY == "stay":
        litter()
        signal.pause()


class Replies(io.TextIOBase):
    def write(self, text):
        if text != "\n":
            if WAY == "record":
                with open(FILE, "a") as file:
                    file.write(f"< {text}\n")
            line = text.encode()
            say(b"\xef\xbb\xbf" + line + b"\r\n\r\n" if WAY == "windows" else line + b"\n")


sys.stdin, sys.stdout = lines(sys.stdin), Replies()
core_adapter.main()
