name: two waits on one command deliver its result once, even if it leaves a process behind
rules: [C3, O3, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 35}, {exit: 2}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
    - wait: launcher
      as: first
  twin:
    - sleep: 25
    - wait: launcher
      owner: alice
      as: second
outcomes:
  - {first: {exit_code: 2}, second: {why: left_the_table}}
  - {first: {why: left_the_table}, second: {exit_code: 2}}
