name: a halt whose task is cancelled kills all the same
rules: [H1, H8]
asyncio: true
window: {polls: 0}
cases:
  - {at: lock}
  - {at: kill}
  - {at: wait}
programs:
  stubborn: [{on_term: ignore}, hang]
actors:
  alice:
    - run: stubborn
  operator:
    - sleep: 10
    - halt: /
      grace: {polls: 50}
      expect: {error: interrupted}
faults:
  - {at: $at, nth: 1, actor: operator, interrupt: true}
finally:
  - alive: stubborn
    expect: 0
