name: a halt that races a close does not return before the command is killed
rules: [H3, R5]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - sleep: 10
    - close
  operator:
    - sleep: 30
    - halt: /  # its count is free: the close may have cleared the member out, with its kill sent
    - settle
    - alive: server
      expect: 0
