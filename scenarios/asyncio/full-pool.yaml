name: when every worker is stalled, a further step waits its turn and a kill does not
rules: [H3]
asyncio: true
window: {polls: 0}
cases:
  - {kill: {halt: lab}}
  - {kill: {stop: server}}
  - {kill: {release: operator}}
  - {kill: {drop: operator}}
programs: {server: [hang], slow: [hang]}
faults:
  - {at: spawn, actor: a, stall: 100}
  - {at: spawn, actor: b, stall: 100}
  - {at: spawn, actor: c, stall: 100}
  - {at: spawn, actor: d, stall: 100}
actors:
  a: [{sleep: 1}, {run: slow}]
  b: [{sleep: 2}, {run: slow}]
  c: [{sleep: 3}, {run: slow}]
  d: [{sleep: 4}, {run: slow}]
  operator:
    - {run: server, scope: lab}
    - sleep: 10
    - $kill
    - settle
    - {alive: server, expect: 0}
    - {now: , expect: 10}
    - harvest: operator
    - {now: , expect: 101}
