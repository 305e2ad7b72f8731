name: on a poisoned table a release still kills, and the other calls raise
rules: [R3, R1, A4]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - poison
    - harvest: alice
      expect: {error: E_STORAGE_FATAL}
    - halt: /
      expect: {error: E_STORAGE_FATAL}
    - standing: /
      expect: {error: E_STORAGE_FATAL}
    - release: alice
      expect: 1
finally:
  - alive: server
    expect: 0
