name: a halt that follows the spawn always stops the command
rules: [H3, H4]
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {outcome: signalled}
  operator:
    - until: {spawned: server}
    - halt: /
      expect: 1
    - until: {ended: server}
    - now:
      expect: 0
