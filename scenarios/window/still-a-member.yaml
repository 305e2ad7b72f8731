name: a backgrounded command is in the same table as any other
rules: [W1]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {outcome: backgrounded}
    - standing: /
      expect: [{what: server, kind: command}]
