name: leave never removes a command
rules: [D3]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - leave: bg-1
    - standing: /
      expect: [{what: server, kind: command}]
    - halt: /
      expect: 1
