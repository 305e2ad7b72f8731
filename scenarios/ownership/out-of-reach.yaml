name: stop, wait and peek refuse every id but the caller's own backgrounded commands
rules: [C1, O2]
window: {polls: 2, interval_ms: 20}
cases:
  - {caller: bob, id: bg-1}    # another run's
  - {caller: alice, id: bg-2}  # a delegated run
  - {caller: carol, id: bg-3}  # released
  - {caller: alice, id: bg-4}  # in its window
  - {caller: alice, id: bg-9}  # never given out
programs:
  server: [{out: "token=abc\n"}, hang]
  dropped: [hang]
actors:
  alice:
    - run: server
    - enrol: helper
    - run: dropped
      owner: carol
    - release: carol
    - settle
    - run: server
      expect: {outcome: backgrounded, handle: bg-4}
  bob:
    - sleep: 90
    - stop: $id
      owner: $caller
      expect: {error: E_INVALID_ARGS}
    - wait: $id
      owner: $caller
      expect: {error: E_INVALID_ARGS}
    - peek: $id
      owner: $caller
      expect: {error: E_INVALID_ARGS}
finally:
  - alive: server
    expect: 2
  - stopping: helper
    expect: false
