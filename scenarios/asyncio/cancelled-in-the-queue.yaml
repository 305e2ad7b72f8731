name: a task that is cancelled before its step has begun still kills if it was to, and otherwise does nothing
rules: [W7, H1, R1]
asyncio: true
window: {polls: 0}
cases:
  - {step: {halt: /, expect: &cancelled {error: interrupted}}, alive: 0}
  - {step: {stop: server, expect: *cancelled}, alive: 0}
  - {step: {release: alice, expect: *cancelled}, alive: 0}
  - {step: {close: , expect: *cancelled}, alive: 0}
  - {step: {run: server, expect: *cancelled}, alive: 1}
  - {step: {harvest: alice, expect: *cancelled}, alive: 1}
  - {step: {peek: server, expect: *cancelled}, alive: 1}
programs: {server: [hang]}
faults:
  - {at: queue, nth: 2, actor: alice, interrupt: true}
actors:
  alice:
    - run: server
    - $step
finally:
  - {alive: server, expect: $alive}
  - {calls: spawn, expect: 1}
