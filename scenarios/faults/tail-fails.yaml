name: a tool call that cannot read its `background` loses neither that nor its own result
rules: [O5, T2]
window: {polls: 1, interval_ms: 20}
cases:
  - fault: {at: read, program: slow, nth: 1, errno: EMFILE}
    result: {stdout: "quick\n", background: null}
    left: [{stdout: "slow\n"}]
  - fault: {at: read, program: slow, nth: 1, interrupt: true}
    result: {error: interrupted}
    left: [{stdout: "slow\n"}, {stdout: "quick\n"}]
programs:
  slow: [{sleep: 25}, {out: "slow\n"}]
  quick: [{sleep: 10}, {out: "quick\n"}]
faults: [$fault]
actors:
  alice:
    - exec: slow
    - exec: quick
      expect: $result
    - harvest: alice
      expect: $left
