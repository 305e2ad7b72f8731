name: with zero polls even an instant command is backgrounded
rules: [W3, O3]
profile: core
window: {polls: 0, interval_ms: 20}
programs:
  echo: [{out: "hi\n"}]
actors:
  alice:
    - run: echo
      expect: {outcome: backgrounded, handle: bg-1}
    - sleep: 50
    - harvest: alice
      expect: [{handle: bg-1, what: echo, exit_code: 0, stdout: "hi\n", stderr: ""}]
    - scratch:
      expect: 0
