name: a call that was put off and then fails costs neither the next one nor the holder
rules: [R4, R3]
window: {polls: 0}
programs: {server: [hang]}
actors:
  alice:
    - run: server
    - poison
    - {halt: /, held: true, expect: 0}
    - {release: alice, held: true, expect: 0}
finally:
  - {alive: server, expect: 0}
