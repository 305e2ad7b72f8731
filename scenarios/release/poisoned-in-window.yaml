name: a call that finds the table poisoned takes its command down
rules: [R3, W7]
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {error: E_STORAGE_FATAL}
  saboteur:
    - sleep: 10
    - poison
finally:
  - alive: server
    expect: 0
  - scratch:
    expect: 0
