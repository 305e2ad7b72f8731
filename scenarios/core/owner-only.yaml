name: a run in the same scope does not get another's result
rules: [O2]
profile: core
window: {polls: 0}
programs:
  build: [{sleep: 5}, {out: "alice's\n"}]
  server: [hang]
actors:
  alice:
    - {run: build, scope: room}
    - {run: server, scope: room, owner: bob}
    - sleep: 10
    - {harvest: bob, expect: []}
    - {harvest: alice, expect: [{stdout: "alice's\n"}]}
