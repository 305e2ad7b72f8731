name: a command that outlasts its window keeps running, and its ending goes to a harvest
rules: [W3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 50}, {exit: 4}]
actors:
  alice:
    - {run: build, expect: {outcome: backgrounded, handle: bg-1}}
    - {alive: build, expect: 1}
    - sleep: 50
    - {harvest: alice, expect: [{handle: bg-1, exit_code: 4}]}
