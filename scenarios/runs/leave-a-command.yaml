name: leave never removes a command
rules: [D3]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - leave: bg-1
    - halt: /
      expect: 1
