name: racing harvests deliver once even when the command leaves a process behind
rules: [O3, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 50}, {out: "started\n"}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
  left:
    - sleep: 100
    - harvest: alice
      as: left
  right:
    - sleep: 100
    - harvest: alice
      as: right
finally:
  - alive: daemon
    expect: 1
outcomes:
  - {left: [{stdout: "started\n"}], right: []}
  - {left: [], right: [{stdout: "started\n"}]}
