name: a command that settles has no handle, and is gone from the table
rules: [W2]
profile: core
window: {polls: 3, interval_ms: 20}
programs:
  quick: [{sleep: 5}]
actors:
  alice:
    - {run: quick, expect: {exit_code: 0, handle: null}}
    - {standing: /, expect: []}
    - {harvest: alice, expect: []}
