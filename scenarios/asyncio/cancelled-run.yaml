name: a task that is cancelled at any point of a run takes its command down
rules: [W7]
asyncio: true
window: {polls: 2, interval_ms: 20}
cases:
  - {at: lock, nth: 1}   # a member, but not yet spawned
  - {at: spawn, nth: 1}
  - {at: wait, nth: 1}
  - {at: poll, nth: 1}
  - {at: poll, nth: 2}   # the window closes in this very step
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {error: interrupted}
faults:
  - {at: $at, nth: $nth, actor: alice, interrupt: true}
finally:
  - alive: server
    expect: 0
  - standing: /
    expect: []
  - scratch:
    expect: 0
