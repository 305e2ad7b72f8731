name: a halt frees the caller of a hung command
profile: core
window: {polls: 3, interval_ms: 20}
programs:
  server: [{out: "up\n"}, hang]
actors:
  alice:
    - run: server
      scope: lab/a
      expect: {outcome: signalled, stdout: "up\n"}
  operator:
    - sleep: 30
    - halt: lab
      expect: 1
