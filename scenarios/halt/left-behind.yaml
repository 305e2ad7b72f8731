name: what a command leaves behind is no member, and dies with its scope, its run or the table
rules: [H6]
window: {polls: 3, interval_ms: 20}
cases:
  - {step: {halt: lab, expect: 0}, alive: 0}
  - {step: {release: alice, expect: 0}, alive: 0}
  - {step: close, alive: 0}
  - {step: {halt: shop, expect: 0}, alive: 1}
  - {step: {harvest: alice, expect: []}, alive: 1}
  - {step: {stop: bg-1, expect: {error: E_INVALID_ARGS}}, alive: 1}
programs:
  launcher: [{child: daemon}, {out: "started\n"}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
      scope: lab/a
      expect: {exit_code: 0, stdout: "started\n"}
    - now:
      expect: 0
    - standing: /
      expect: []
    - scratch:
      expect: 0
    - processes:
      expect: {alice: 1}
    - $step
finally:
  - alive: daemon
    expect: $alive
