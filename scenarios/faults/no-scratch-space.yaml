name: scratch space that cannot be had is a storage error, and uses up the id
rules: [A4, W6]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: scratch, nth: 1}
actors:
  alice:
    - run: server
      expect: {error: E_STORAGE_FATAL}
    - run: server
      expect: {handle: bg-2}
