name: Ctrl-C in a wait comes out as itself, even if the table was poisoned meanwhile
rules: [R3, C3]
window: {polls: 0}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - wait: server
      window: {polls: 3}
      expect: {error: interrupted}
  other:
    - sleep: 5
    - poison
faults:
  - {at: wait, actor: alice, nth: 1, stall: 10}
  - {at: wait, actor: alice, nth: 1, interrupt: true}
