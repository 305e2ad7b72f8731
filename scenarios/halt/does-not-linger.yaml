name: a command that is entered after a halt runs
rules: [H1, W5]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  server: [{out: "listening\n"}, hang]
  echo: [{out: "hi\n"}]
actors:
  alice:
    - run: server
      scope: lab
    - halt: lab
      expect: 1
    - sleep: 50
    - exec: echo
      scope: lab
      expect:
        exit_code: 0
        stdout: "hi\n"
        background: [{handle: bg-1, outcome: signalled, exit_code: null, stdout: "listening\n"}]
