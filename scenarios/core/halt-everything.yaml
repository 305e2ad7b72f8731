name: a halt with no scope reaches every scope, and nothing that comes later
rules: [H1]
profile: core
window: {polls: 0}
programs:
  server: [hang]
  later: [hang]
actors:
  alice:
    - {run: server, scope: lab/a}
    - {run: server, scope: shop, owner: bob}
    - halt: /
    - {run: later, scope: lab/a}
finally:
  - {alive: server, expect: 0}
  - {alive: later, expect: 1}
