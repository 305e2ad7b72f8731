name: a tool that is closed during its call leaves no command, and takes nothing from the owner's next tool
rules: [R4, O2]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
  build: [{sleep: 22}, {out: "built\n"}]
faults:
  - {at: spawn, program: server, stall: 40}
actors:
  alice:
    - exec: server
      expect: {why: left_the_table, background: null}
  successor:
    - sleep: 5
    - {drop: alice, busy: true}
    - {exec: build, owner: alice, expect: {outcome: backgrounded}}
finally:
  - {alive: server, expect: 0}
  - {harvest: alice, expect: [{stdout: "built\n"}]}
