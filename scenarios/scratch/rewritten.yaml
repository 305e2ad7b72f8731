name: a truncated file is reported, even after it has grown past its old size
rules: [S6, C4]
window: {polls: 1, interval_ms: 20}
cases:
  - {stream: out, output: {stdout: "a longer line\n", stderr: "old\na longer line\n", lost: rewritten}}
  - {stream: err, output: {stdout: "old\na longer line\n", stderr: "a longer line\n", lost: rewritten}}
programs:
  script:
    - out: "old\n"
    - err: "old\n"
    - reopen: $stream
    - out: "a longer line\n"
    - err: "a longer line\n"
    - sleep: 30
actors:
  alice:
    - run: script
    - peek: script
      expect: $output
    - wait: script
      expect: $output
